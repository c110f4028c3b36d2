; A list is one value, and so is a mapping in braces.
(block_sequence) @opaque
(block_mapping_pair key: (_) @name) @key
(comment) @comment
