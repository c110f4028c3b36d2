((call target: (identifier) @_def (arguments . (_) @name (keywords (pair value: (_) @_for)))) @module
  (#eq? @_def "defimpl")
  (#set! label "{name}.{_for}"))
((call target: (identifier) @_def (arguments . (_) @name)) @module
  (#any-of? @_def "defmodule" "defprotocol" "defimpl"))
((call
  target: (identifier) @_def
  (arguments
    . [
      (identifier) @name
      (call target: (_) @name (arguments) @parameters)
      (binary_operator left: [(identifier) @name (call target: (_) @name (arguments) @parameters)] operator: "when")
    ]
    . (keywords)? @body)
  (do_block)? @body) @function
  (#any-of? @_def "def" "defp" "defdelegate" "defguard" "defguardp" "defn" "defnp" "defmacro" "defmacrop")
  (#set! counted))
((call target: (identifier) @name) @struct (#any-of? @name "defstruct" "defexception"))
((unary_operator
  operand: (call
    target: (identifier) @_attribute
    (arguments (binary_operator left: [(identifier) @name (call target: (_) @name)] operator: "::")))) @type
  (#any-of? @_attribute "type" "typep" "opaque" "callback"))

((call target: (identifier) @_call (arguments . (string) @name) (do_block)) @suite (#eq? @_call "describe"))
((call target: (identifier) @_call (arguments . (string) @name) (do_block)) @test
  (#any-of? @_call "test" "property"))
((call target: (identifier) @name (do_block)) @hook (#any-of? @name "setup" "setup_all"))

((unary_operator operator: "@" operand: (call target: (identifier) @_attribute)) @attached
  (#any-of? @_attribute "doc" "typedoc" "spec" "impl" "deprecated" "tag"))
((do_block (call target: (identifier) @_call) @attached) (#any-of? @_call "attr" "slot"))
(comment) @comment
((call target: (identifier) @_call) @import (#any-of? @_call "alias" "import" "require"))
