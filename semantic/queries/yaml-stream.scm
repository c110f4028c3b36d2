; Read before yaml.scm, for a file of several documents. Those for Kubernetes have names.
((document
  (block_node
    (block_mapping
      (block_mapping_pair key: (_) @_kind_key value: (_) @_kind)
      (block_mapping_pair
        key: (_) @_metadata
        value: (block_node (block_mapping (block_mapping_pair key: (_) @_name_key value: (_) @name))))))) @document
  (#eq? @_kind_key "kind")
  (#eq? @_metadata "metadata")
  (#eq? @_name_key "name")
  (#set! label "{_kind}/{name}"))
((document) @document (#set! label "document"))
