package cli

import (
	"github.com/ramus-phylo/ramus/seq"
)

// Alphabet returns the alphabet of the run and notes it in the summary. It is
// model, unless that is nil; else that of --alphabet; else a guess from all the
// families, which is reported. It is an error for --alphabet to contradict model.
func (r *Run) Alphabet(model *seq.Alphabet, families ...seq.Family) (*seq.Alphabet, error) {
	a := r.cmd.alphabet
	switch {
	case model != nil && a != nil && !a.Equal(model):
		return nil, Usagef("--alphabet is %s, but the model is for %s", a, model)
	case model != nil:
		a = model
	case a == nil:
		a = seq.GuessAlphabet(families...)
		r.Printf("The sequences look like %s; --alphabet overrides this.\n", a)
	}
	r.alphabet = a
	return a, nil
}
