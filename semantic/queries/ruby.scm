(class) @class
(module) @module
(program (method) @function)
[(method) (singleton_method)] @method
(class body: (body_statement (assignment left: (constant) @name) @constant))
(module body: (body_statement (assignment left: (constant) @name) @constant))
((call method: (_) @_call arguments: (argument_list . (_) @name) block: (_)) @suite
  (#any-of? @_call "describe" "context" "feature" "shared_examples"))
((call method: (_) @_call arguments: (argument_list . (string) @name) block: (_)) @test
  (#any-of? @_call "it" "specify" "scenario" "test"))

; As in `private def clear`.
(call arguments: (argument_list . (method) @wrapped .)) @wrapper
(comment) @comment
((call method: (_) @_call) @import (#any-of? @_call "require" "require_relative" "gem"))
(program (assignment left: (constant) @binds) @definition)
