; What JavaScript and TypeScript share.
[(function_declaration) (generator_function_declaration)] @function
(class_declaration) @class
(class_body (method_definition) @method)

; A function under the name of its variable, also inside a call such as `memo(...)`.
(lexical_declaration
  (variable_declarator
    name: (identifier) @name
    value: [
      (arrow_function parameters: (_)? @parameters body: (_) @body)
      (function_expression parameters: (_) @parameters body: (_) @body)
      (generator_function parameters: (_) @parameters body: (_) @body)
    ])) @function
(variable_declaration
  (variable_declarator
    name: (identifier) @name
    value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)])) @function
(lexical_declaration
  (variable_declarator
    name: (identifier) @name
    value: (call_expression
      function: (_) @_wrap
      arguments: (arguments . [(arrow_function body: (_) @body) (function_expression body: (_) @body)])))
  (#match? @_wrap "^(React[.])?(memo|forwardRef)$")) @function
(expression_statement
  (assignment_expression
    left: (member_expression
      object: (member_expression object: (_) @owner property: (_) @_prototype)
      property: (_) @name)
    right: (function_expression body: (_) @body))
  (#eq? @_prototype "prototype")) @method
(expression_statement
  (assignment_expression
    left: (member_expression) @name
    right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)])) @function

; Objects at the top level, and the functions in them.
(program (lexical_declaration (variable_declarator name: (identifier) @name value: (object))) @object)
(export_statement
  (lexical_declaration (variable_declarator name: (identifier) @name value: (object))) @object)
(program
  (expression_statement (assignment_expression left: (member_expression) @name right: (object))) @object)
((object (method_definition) @method) (#set! listed))
((pair key: (_) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @method
  (#set! listed))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name)) @constant)

((export_statement value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
  (#set! label "default"))
((export_statement value: (class)) @class (#set! label "default"))
((export_statement value: (object)) @object (#set! label "default"))
((export_statement value: (_)) @constant (#set! label "default"))

(expression_statement
  (call_expression function: (_) @_call arguments: (arguments . (_) @name [(arrow_function) (function_expression)]))
  (#match? @_call "^(test[.])?(describe|suite|context)([.]|$)")) @suite
(expression_statement
  (call_expression function: (_) @_call arguments: (arguments . [(string) (template_string)] @name))
  (#match? @_call "^(it|test|Deno[.]test)([.]|$)")) @test
(expression_statement
  (call_expression function: (identifier) @name)
  (#match? @name "^(before|after)(Each|All)?$")) @hook

(export_statement declaration: (_) @wrapped) @wrapper
(comment) @comment
(import_statement) @import
(export_statement source: (_)) @import
(import_clause (identifier) @binds)
(namespace_import (identifier) @binds)
(import_specifier alias: (_) @binds)
(import_specifier name: (_) @binds !alias)
(program (lexical_declaration (variable_declarator name: (identifier) @binds)) @definition)
