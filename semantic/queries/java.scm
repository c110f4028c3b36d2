(class_declaration) @class
[(interface_declaration) (annotation_type_declaration)] @interface
(record_declaration) @record
(enum_declaration) @enum
((enum_constant) @variant (#set! listed))
[(method_declaration) (annotation_type_element_declaration)] @method
[(constructor_declaration) (compact_constructor_declaration)] @constructor
(field_declaration declarator: (variable_declarator name: (_) @name)) @field
(constant_declaration declarator: (variable_declarator name: (_) @name)) @field

[(line_comment) (block_comment)] @comment
(import_declaration) @import
(import_declaration (scoped_identifier name: (_) @binds) . ";")
