(class_declaration) @class
(interface_declaration) @interface
(trait_declaration) @trait
(enum_declaration) @enum
(enum_case) @variant
(function_definition) @function
(method_declaration) @method
(property_declaration (property_element name: (variable_name (name) @name))) @field
(const_declaration (const_element . (name) @name)) @constant

(comment) @comment
(namespace_use_declaration) @import
(namespace_use_clause (qualified_name (name) @binds) !alias)
(namespace_use_clause alias: (_) @binds)
(namespace_use_clause . (name) @binds !alias)
