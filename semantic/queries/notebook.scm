((document
  (object
    (pair
      key: (_) @_cells
      value: (array (object (pair key: (_) @_id value: (string) @qualifier)) @cell))))
  (#eq? @_cells "\"cells\"")
  (#eq? @_id "\"id\"")
  (#set! label "cell")
  (#set! listed))
((document (object (pair key: (_) @_cells value: (array (object) @cell))))
  (#eq? @_cells "\"cells\"")
  (#set! label "cell")
  (#set! listed))
((document (object (pair key: (_) @name) @key)) (#not-eq? @name "\"cells\"") (#set! listed))
