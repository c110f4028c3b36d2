(table [(bare_key) (dotted_key) (quoted_key)] @name) @table
((table_array_element [(bare_key) (dotted_key) (quoted_key)] @name (pair (bare_key) @_key (string) @_id)) @entry
  (#eq? @_key "name")
  (#set! label "{name}[{_id}]"))
(table_array_element [(bare_key) (dotted_key) (quoted_key)] @name) @entry
(pair [(bare_key) (dotted_key) (quoted_key)] @name) @key

[(array) (inline_table)] @opaque
(comment) @comment
