[(function_item) (function_signature_item)] @function
[(struct_item) (union_item)] @struct
(enum_item) @enum
(trait_item) @trait
[(type_item) (associated_type)] @type
[(const_item) (static_item)] @constant
(macro_definition) @macro
(mod_item body: (_)) @module
((field_declaration) @field (#set! listed))
((enum_variant) @variant (#set! listed))

((impl_item trait: (_) @qualifier type: (generic_type type: (_) @scope)) @block
  (#set! label "impl {qualifier} for {scope}"))
((impl_item trait: (_) @qualifier type: (_) @scope) @block
  (#set! label "impl {qualifier} for {scope}"))
((impl_item type: (generic_type type: (_) @scope)) @block (#set! label "impl {scope}"))
((impl_item type: (_) @scope) @block (#set! label "impl {scope}"))

(attribute_item) @attached
[(line_comment) (block_comment)] @comment
[(use_declaration) (extern_crate_declaration) (mod_item !body)] @import
((mod_item name: (_) @binds !body) (#set! scoped))
((use_declaration argument: [(identifier) @binds (scoped_identifier name: (_) @binds)]) (#set! scoped))
((use_list [(identifier) @binds (scoped_identifier name: (_) @binds)]) (#set! scoped))
((scoped_use_list
  path: [(identifier) @binds (scoped_identifier name: (_) @binds)]
  list: (use_list (self))) (#set! scoped))
((use_as_clause alias: (_) @binds) (#not-eq? @binds "_") (#set! scoped))
((extern_crate_declaration alias: (_) @binds) (#not-eq? @binds "_") (#set! scoped))
