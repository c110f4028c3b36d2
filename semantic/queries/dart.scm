; The grammar puts a function's body beside its signature.
(class_definition) @class
(mixin_declaration (identifier) @name) @trait
(enum_declaration) @enum
((enum_constant) @variant (#set! listed))
(extension_declaration name: (_)) @class
((extension_declaration !name class: (_) @scope) @block (#set! label "extension on {scope}"))
(extension_type_declaration) @class
(type_alias (type_identifier) @name . ["=" (formal_parameter_list) (type_parameters)]) @type

((program (function_signature name: (_) @name) @suite . (function_body) @body)
  (#eq? @name "main")
  (#match? @body "(group|test|testWidgets)[(]"))
(program [(function_signature) (getter_signature) (setter_signature)] @function . (function_body) @body)
(program (static_final_declaration_list (static_final_declaration . (identifier) @binds)))

((_ (method_signature [(constructor_signature (identifier) (identifier) @name) (factory_constructor_signature (identifier) (identifier) @name)]) @constructor . (function_body) @body))
((_ (method_signature [(constructor_signature . (identifier) @name) (factory_constructor_signature . (identifier) @name)]) @constructor . (function_body) @body))
((_ (method_signature (setter_signature name: (_) @name)) @method . (function_body) @body) (#set! label "{name}="))
((_ (method_signature (operator_signature . (_)? (_) @name . (formal_parameter_list))) @method . (function_body) @body)
  (#set! label "operator {name}"))
(_ (method_signature [(function_signature name: (_) @name) (getter_signature name: (_) @name)]) @method . (function_body) @body)
(declaration
  [
    (constructor_signature (identifier) @name . (formal_parameter_list))
    (constant_constructor_signature (identifier) @name . (formal_parameter_list))
    (redirecting_factory_constructor_signature (identifier) @name . (formal_parameter_list))
  ]) @constructor
((declaration (setter_signature name: (_) @name)) @method (#set! label "{name}="))
(declaration [(function_signature name: (_) @name) (getter_signature name: (_) @name)]) @method
(declaration (initialized_identifier_list . (initialized_identifier . (identifier) @name))) @field
(declaration (static_final_declaration_list . (static_final_declaration . (identifier) @name))) @field

((expression_statement . (identifier) @_call . (selector (argument_part (arguments . (argument) @name)))) @suite
  (#eq? @_call "group"))
((expression_statement . (identifier) @_call . (selector (argument_part (arguments . (argument) @name)))) @test
  (#any-of? @_call "test" "testWidgets"))
((expression_statement . (identifier) @name . (selector)) @hook (#match? @name "^(setUp|tearDown)(All)?$"))

(annotation) @attached
[(comment) (documentation_comment)] @comment
(import_or_export) @import
