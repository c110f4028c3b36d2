(function_declaration name: (method_index_expression table: (_) @owner method: (_) @name)) @method
(function_declaration) @function
(assignment_statement
  (variable_list . name: (_) @name .)
  (expression_list . value: (function_definition parameters: (_) @parameters body: (_)? @body) .)) @function
((function_call name: (_) @_call arguments: (arguments . (string) @name (function_definition))) @suite
  (#any-of? @_call "describe" "context"))
((function_call name: (_) @_call arguments: (arguments . (string) @name (function_definition))) @test
  (#any-of? @_call "it" "test"))

(variable_declaration (assignment_statement) @wrapped) @wrapper
(comment) @comment
(chunk (variable_declaration (assignment_statement (variable_list name: (_) @binds))) @definition)
