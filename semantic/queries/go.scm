(function_declaration) @function
(method_declaration
  receiver: (parameter_list
    (parameter_declaration
      type: [
        (type_identifier) @owner
        (generic_type type: (_) @owner)
        (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])
      ]))) @method
(type_spec type: (struct_type)) @struct
(type_spec type: (interface_type)) @interface
[(type_spec) (type_alias)] @type
(type_spec type: (struct_type (field_declaration_list (field_declaration name: (_)) @field)))
(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @name) @field)))
(type_spec type: (interface_type (method_elem) @method))

; In `type ( ... )` the keyword belongs to no single type.
((type_declaration [(type_spec) (type_alias)] @wrapped) @wrapper
  (#not-match? @wrapper "^type *[(]"))
(comment) @comment
(import_declaration (import_spec)) @import
(import_spec_list (import_spec) @import)
; By custom a package is named after the end of its path, less a major version.
((import_spec !name path: (_) @binds)
  (#set! within "(?:go-)?([^/]+?)(?:-go|[.]v[0-9]+|/v[2-9]|/v[1-9][0-9])?$"))
(import_spec name: (package_identifier) @binds)
(source_file (var_declaration (var_spec_list (var_spec name: (_) @binds))))
(source_file (const_declaration (const_spec name: (_) @binds)) @definition)
(source_file (var_declaration (var_spec name: (_) @binds)) @definition)
