; The grammar opens no section for an underlined heading, so sections are built from headings.
((section (atx_heading (atx_h1_marker) heading_content: (_) @name) @section) (#set! level "1"))
((section (atx_heading (atx_h2_marker) heading_content: (_) @name) @section) (#set! level "2"))
((section (atx_heading (atx_h3_marker) heading_content: (_) @name) @section) (#set! level "3"))
((section (atx_heading (atx_h4_marker) heading_content: (_) @name) @section) (#set! level "4"))
((section (atx_heading (atx_h5_marker) heading_content: (_) @name) @section) (#set! level "5"))
((section (atx_heading (atx_h6_marker) heading_content: (_) @name) @section) (#set! level "6"))
((section (setext_heading heading_content: (_) @name (setext_h1_underline)) @section)
  (#set! level "1"))
((section (setext_heading heading_content: (_) @name (setext_h2_underline)) @section)
  (#set! level "2"))
[(block_quote) (list)] @opaque
([(minus_metadata) (plus_metadata)] @metadata (#set! label "front matter"))
