(let_expression (binding_set (binding attrpath: (_) @name expression: (function_expression body: (_) @body)) @function))
(let_expression (binding_set (binding attrpath: (_) @name) @variable))
(binding attrpath: (_) @name) @key

[(list_expression) (string_expression) (indented_string_expression) (formals)] @opaque
(comment) @comment
[(inherit) (inherit_from)] @import
