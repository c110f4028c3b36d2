; A resource goes by its address in Terraform.
((config_file (body (block . (identifier) @_type . (string_lit) @_class . (string_lit) @name) @resource))
  (#eq? @_type "resource")
  (#set! label "{_class}.{name}"))
((config_file (body (block . (identifier) @_type . (string_lit) @_class . (string_lit) @name) @resource))
  (#set! label "{_type}.{_class}.{name}"))
((config_file (body (block . (identifier) @_type . [(string_lit) (identifier)] @name) @resource))
  (#not-eq? @_type "provider")
  (#set! label "{_type}.{name}"))
(config_file (body (block . (identifier) @name @scope . (block_start)) @block))
((config_file (body (block . (identifier) @_type . (string_lit) @name) @block)) (#set! label "{_type}.{name}"))
; Nested blocks make a list, and provisioners run in its order.
((block . (identifier) @_type . [(string_lit) (identifier)] @name) @block (#set! label "{_type}.{name}") (#set! ordered))
((block . (identifier) @name) @block (#set! ordered))
(attribute . (identifier) @name) @key

(comment) @comment
