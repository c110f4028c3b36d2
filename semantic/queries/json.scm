; An array is one value: the objects in it have no names to go by.
(array) @opaque
((pair key: (_) @name) @key (#set! listed))
(comment) @comment
