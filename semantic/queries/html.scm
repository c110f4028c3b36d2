; An element is a symbol if it has an id or marks a part of the page.
((element
  (start_tag
    (tag_name) @_tag
    (attribute (attribute_name) @_id [(attribute_value) @name (quoted_attribute_value (attribute_value) @name)]))) @element
  (#eq? @_id "id")
  (#set! label "{_tag}#{name}"))
((element (start_tag (tag_name) @name)) @element
  (#any-of? @name
    "head" "body" "title" "header" "nav" "main" "section" "article" "aside" "footer" "form"
    "table" "template" "dialog"))
((script_element
  (start_tag (attribute (attribute_name) @_src (quoted_attribute_value (attribute_value) @qualifier)))) @element
  (#eq? @_src "src")
  (#set! label "script"))
((script_element) @element (#set! label "script"))
((style_element) @element (#set! label "style"))

(comment) @comment
