-- What the fit of AlpacaEval's length-controlled win rate is made of.

create or replace macro _sigmoid(z) as 1 / (1 + exp(-greatest(z, -700)));

-- A difference in length, as a share of the differences' standard deviation, squashed.
create or replace macro _length_term(gap, spread) as coalesce(tanh(gap / nullif(spread, 0)), 0);

-- Solves h * x = v by Cramer's rule, for a symmetric h over the weights a, b and c.
create or replace macro _solved(h, va, vb, vc) as list_transform(
    [
        va * (h.bb * h.cc - h.bc * h.bc) + vb * (h.ac * h.bc - h.ab * h.cc) + vc * (h.ab * h.bc - h.ac * h.bb),
        va * (h.ac * h.bc - h.ab * h.cc) + vb * (h.aa * h.cc - h.ac * h.ac) + vc * (h.ab * h.ac - h.aa * h.bc),
        va * (h.ab * h.bc - h.ac * h.bb) + vb * (h.ab * h.ac - h.aa * h.bc) + vc * (h.aa * h.bb - h.ab * h.ab)
    ],
    lambda part: part / (
        h.aa * (h.bb * h.cc - h.bc * h.bc) + h.ab * (h.ac * h.bc - h.ab * h.cc)
        + h.ac * (h.ab * h.bc - h.ac * h.bb)
    )
);
