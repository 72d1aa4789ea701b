package cli

import (
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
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
	}
	r.NoteAlphabet(a, model == nil && r.cmd.alphabet == nil)
	return a, nil
}

// KnownAlphabet returns the alphabet as far as it is known before any sequence
// is read: that of --alphabet, else that of the substitution model with the
// given name. It is nil if there is no name, or one that suits any alphabet.
func (r *Run) KnownAlphabet(substName string) (*seq.Alphabet, error) {
	if r.cmd.alphabet != nil || substName == "" {
		return r.cmd.alphabet, nil
	}
	if plus := strings.LastIndex(strings.ToUpper(substName), "+F"); plus > 0 && !strings.ContainsAny(substName[plus:], "./") {
		substName = substName[:plus]
	}
	if _, err := ctmc.Named(substName, seq.Binary); err == nil {
		return nil, nil
	}
	m, err := ctmc.Named(substName, nil)
	if err != nil {
		return nil, err
	}
	return m.Alphabet(), nil
}

// NoteAlphabet records the alphabet in the summary, and reports a guess.
func (r *Run) NoteAlphabet(a *seq.Alphabet, guessed bool) {
	r.alphabet = a
	if guessed {
		r.Printf("The sequences look like %s; --alphabet overrides this.\n", a)
	}
}
