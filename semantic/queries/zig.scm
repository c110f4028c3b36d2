; This stands for no field, and for the other values of an enum.
((container_field) @part (#eq? @part "_"))
; A generic type is a function that returns one.
((function_declaration type: (builtin_type) @_type) @struct (#eq? @_type "type"))
(function_declaration (parameters) @parameters) @function
(variable_declaration . (identifier) @name [(struct_declaration) (union_declaration) (opaque_declaration)]) @struct
(variable_declaration . (identifier) @name [(enum_declaration) (error_set_declaration)]) @enum
((enum_declaration (container_field) @variant) (#set! listed) (#set! ordered))
((error_set_declaration (identifier) @name @variant) (#set! listed))
((container_field) @field (#set! listed))
(struct_declaration (variable_declaration . (identifier) @name) @constant)
(test_declaration (string) @name) @test
((test_declaration (identifier) @name) @test (#set! label "test {name}"))
((test_declaration) @test (#set! label "test"))

(comptime_declaration) @opaque
(comment) @comment
(source_file (variable_declaration . (identifier) @binds) @definition)
