; Names and parameters are found at the end of each chain of declarators.
(function_definition) @function
(declaration
  declarator: [
    (function_declarator declarator: (identifier))
    (pointer_declarator declarator: (function_declarator declarator: (identifier)))
  ]) @prototype
(type_definition type: [(struct_specifier body: (_)) (union_specifier body: (_))] @part) @struct
(type_definition type: (enum_specifier body: (_)) @part) @enum
(type_definition) @type
[(struct_specifier body: (_)) (union_specifier body: (_))] @struct
(enum_specifier body: (_)) @enum
((enumerator) @variant (#set! listed))
(field_declaration declarator: (_)) @field
(preproc_function_def) @macro

(comment) @comment
(preproc_include) @import
(preproc_def name: (_) @binds) @definition
