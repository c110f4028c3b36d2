; Read before ecmascript.scm.
(abstract_class_declaration) @class
(interface_declaration) @interface
(type_alias_declaration) @type
(enum_declaration) @enum
((enum_body name: (_) @name @variant) (#set! listed))
((enum_assignment) @variant (#set! listed))
[(internal_module) (module)] @namespace
(function_signature) @function
(class_body [(method_signature) (abstract_method_signature)] @method)
(interface_body (method_signature) @method)
(interface_body (property_signature) @field)
(type_alias_declaration value: (object_type (property_signature) @field))
(public_field_definition
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @method
(public_field_definition) @field

(ambient_declaration (_) @wrapped) @wrapper
(class_body (decorator) @attached)
