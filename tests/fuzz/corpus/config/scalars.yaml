a: "x\"\n\u00e9 $$ \
  y"
b: &b !!str 'it''s ${x}'
c: >-
  one
  two
? [*b]
