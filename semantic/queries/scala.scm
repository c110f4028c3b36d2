; The members of a type and of its companion go by the one name that both have.
(class_definition name: (_) @scope) @class
(trait_definition name: (_) @scope) @trait
[(object_definition name: (_) @scope) (package_object name: (_) @scope)] @object
(enum_definition name: (_) @scope) @enum
(enum_case_definitions . (_ name: (_) @name) .) @variant
(type_definition) @type
((extension_definition parameters: (parameters (parameter type: (_) @scope))) @block
  (#set! label "extension {scope}"))
(given_definition name: (_)) @property
((given_definition !name return_type: (_) @_type) @property (#set! label "given {_type}"))
[(function_definition) (function_declaration)] @function
(template_body [(val_definition pattern: (identifier) @name) (var_definition pattern: (identifier) @name)] @property)
(template_body [(val_declaration) (var_declaration)] @property)
; What a build.sbt is made of.
(compilation_unit (val_definition pattern: (identifier) @name) @property)

((call_expression function: (call_expression function: (identifier) @_call arguments: (arguments . (string) @name))) @suite
  (#any-of? @_call "describe" "suite"))
((call_expression function: (call_expression function: (identifier) @_call arguments: (arguments . (string) @name))) @test
  (#any-of? @_call "test" "it" "property"))
((infix_expression left: (string) @name operator: (_) @_word right: (block)) @suite
  (#any-of? @_word "should" "must" "when" "can" "-"))
((infix_expression left: [(string) @name (infix_expression right: (string) @name)] operator: (_) @_word) @test
  (#eq? @_word "in"))

[(comment) (block_comment)] @comment
(import_declaration) @import
