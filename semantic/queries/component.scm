; Read after the script's own queries. A component's state is what calls such as `ref` give it.
(program (lexical_declaration (variable_declarator name: (identifier) @name value: (call_expression))) @variable)
