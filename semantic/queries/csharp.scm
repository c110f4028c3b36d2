; A namespace is no symbol: people say `Cart.Total`.
(class_declaration) @class
(struct_declaration) @struct
(interface_declaration) @interface
(record_declaration) @record
(enum_declaration) @enum
(delegate_declaration) @type
((enum_member_declaration) @variant (#set! listed))
(method_declaration (explicit_interface_specifier (_) @owner)) @method
(method_declaration) @method
(local_function_statement) @function
(constructor_declaration) @constructor
((destructor_declaration name: (_) @name) @method (#set! label "~{name}"))
((operator_declaration operator: _ @name) @method (#set! label "operator {name}"))
((conversion_operator_declaration type: (_) @name) @method (#set! label "operator {name}"))
((indexer_declaration parameters: (_) @qualifier) @property (#set! label "this"))
[(property_declaration) (event_declaration)] @property
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field

[(comment) (documentation_comment)] @comment
(using_directive) @import
((using_directive name: (_) @binds) (#set! scoped))
