(rule_set (selectors) @name) @rule
((keyframes_statement (keyframes_name) @name) @rule (#set! label "@keyframes {name}"))
((media_statement (block) @body) @rule (#set! label "{head}"))
((supports_statement (block) @body) @rule (#set! label "{head}"))
((at_rule (block) @body) @rule (#set! label "{head}"))

[(comment) (js_comment)] @comment
(import_statement) @import
