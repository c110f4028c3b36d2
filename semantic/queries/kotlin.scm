(class_declaration "interface") @interface
(class_declaration (enum_class_body)) @enum
(class_declaration) @class
(object_declaration) @object
((companion_object) @object (#set! label "Companion"))
(type_alias type: (identifier) @name) @type
((enum_entry (identifier) @name) @variant (#set! listed))
(function_declaration
  (user_type (identifier) @owner)
  name: (_)
  (function_value_parameters) @parameters
  (function_body)? @body) @method
(function_declaration (function_value_parameters) @parameters (function_body)? @body) @function
((secondary_constructor (function_value_parameters) @parameters (block)? @body) @constructor
  (#set! label "constructor"))
(class_body (property_declaration (variable_declaration (identifier) @name)) @property)

[(line_comment) (block_comment)] @comment
(import) @import
(source_file (property_declaration (variable_declaration (identifier) @binds)) @definition)
; Functions of one name may come from several packages; types and aliases may not.
((import) @binds
  (#match? @binds "([.][A-Z]| as +)[A-Za-z0-9_]*;?$")
  (#set! within "([A-Za-z0-9_]+);?$"))
