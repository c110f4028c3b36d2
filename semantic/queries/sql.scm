(create_table (keyword_table) (object_reference) @name) @table
(create_view (object_reference) @name) @view
(create_materialized_view (object_reference) @name) @view
(create_index column: (_) @name) @index
(create_function (object_reference) @name (function_arguments) @qualifier (function_body)? @body) @function
(create_trigger (object_reference) @name) @trigger
(create_type (object_reference) @name) @type
(create_sequence (object_reference) @name) @sequence
((column_definitions (column_definition) @field) (#set! listed))

[(comment) (marginalia)] @comment
