-- name: figures
select bench, judge, model, graded, csr, isr, wcsr, drfr from structflow
