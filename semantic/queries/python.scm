(function_definition) @function
(class_definition) @class
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @type
(class_definition
  body: (block (expression_statement (assignment left: (identifier) @name)) @field))
(decorated_definition definition: (_) @wrapped) @wrapper

(comment) @comment
[(import_statement) (import_from_statement) (future_import_statement)] @import
(module (import_statement name: (dotted_name) @binds))
(module (import_statement name: (aliased_import alias: (_) @binds)))
(module (import_from_statement name: (dotted_name) @binds))
(module (import_from_statement name: (aliased_import alias: (_) @binds)))
(module (expression_statement (assignment left: (identifier) @binds)) @definition)
