(function_definition) @function

(redirected_statement body: (function_definition) @wrapped) @wrapper
(comment) @comment
(program (variable_assignment name: (_) @binds) @definition)
