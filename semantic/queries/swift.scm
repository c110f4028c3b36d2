((class_declaration "extension" name: (_) @scope (inheritance_specifier) @qualifier) @block
  (#set! label "extension {scope}: {qualifier}"))
((class_declaration "extension" name: (_) @scope) @block (#set! label "extension {scope}"))
(class_declaration "struct") @struct
(class_declaration "enum") @enum
(class_declaration) @class
(protocol_declaration) @interface
(typealias_declaration) @type
(enum_entry) @variant
[(function_declaration) (protocol_function_declaration)] @function
((init_declaration) @constructor (#set! label "init"))
((deinit_declaration) @method (#set! label "deinit"))
((subscript_declaration (computed_property) @body) @method (#set! label "subscript"))
(class_body (property_declaration) @property)
(enum_class_body (property_declaration) @property)
(protocol_property_declaration name: (pattern bound_identifier: (_) @name)) @property

[(comment) (multiline_comment)] @comment
(import_declaration) @import
(source_file (property_declaration name: (_) @binds) @definition)
