; Read before c.scm. A namespace is no symbol: people say `Cart.total`.
((function_definition
  declarator: (function_declarator
    declarator: (identifier) @_macro
    parameters: (parameter_list (parameter_declaration) @owner (parameter_declaration) @name))) @test
  (#match? @_macro "^TEST(_F|_P)?$"))
(class_specifier body: (_)) @class
[(alias_declaration) (concept_definition)] @type
(field_declaration_list (declaration declarator: (function_declarator)) @method)
(field_declaration
  declarator: [
    (function_declarator declarator: [(field_identifier) (operator_name)])
    (pointer_declarator declarator: (function_declarator))
    (reference_declarator (function_declarator))
  ]) @method

(template_declaration parameters: (_) (_) @wrapped .) @wrapper
(using_declaration) @import
