package ctmc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/store"
	"github.com/ramus-phylo/ramus/seq"
)

// MarshalJSON gives the "substitution" part of a model file. A mixture made by
// [Mixture.WithRates] is stored as its matrices and its rates. Any other rate of
// a class is folded into its matrix, which gives the same likelihoods.
func (m *Mixture) MarshalJSON() ([]byte, error) {
	if m.Len() == 0 {
		return nil, errors.New("ctmc: the zero Mixture cannot be stored")
	}
	stored := modelJSON{Name: m.classes[0].Model.name, Alphabet: m.Alphabet().Name(), Rates: m.rates}
	for _, c := range m.Matrices().classes {
		scaled, err := c.Model.Scaled(c.Rate)
		if err != nil {
			return nil, err
		}
		stored.Classes = append(stored.Classes, classJSON{Weight: c.Weight, Exchange: scaled.exchange, Freqs: scaled.freqs})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON sets a new, zero Mixture from the "substitution" part of a model
// file, as [ReadMixture] does. Never call it on a mixture that is in use.
func (m *Mixture) UnmarshalJSON(text []byte) error {
	var stored modelJSON
	if err := stored.decode(text); err != nil {
		return err
	}
	a, err := seq.ParseAlphabet(stored.Alphabet)
	if err != nil {
		return err
	}
	var classes []Class
	for k, c := range stored.Classes {
		model, err := c.model(stored.Name, a)
		if err != nil {
			return fmt.Errorf("class %d: %w", k+1, errtext.Bare(err))
		}
		classes = append(classes, Class{Model: model, Rate: 1, Weight: c.Weight})
	}
	read, err := NewMixture(classes...)
	if err == nil && len(stored.Rates) > 0 {
		var rates, weights []float64
		for _, r := range stored.Rates {
			rates, weights = append(rates, r.Rate), append(weights, r.Weight)
		}
		read, err = read.WithRates(rates, weights)
	}
	if err != nil {
		return err
	}
	*m = *read
	return nil
}

type mixtureFile struct {
	Substitution *Mixture `json:"substitution"`
}

// ReadMixture reads the substitution model of a model file, whichever program
// wrote it, with all its classes and rates.
func ReadMixture(r io.Reader) (*Mixture, error) {
	var file mixtureFile
	err := store.Model.ReadJSON(r, &file)
	if err == nil && file.Substitution == nil {
		err = errors.New(`the model file has no "substitution" part`)
	}
	if err != nil {
		return nil, &ParseError{Package: "ctmc", Err: errtext.Bare(err)}
	}
	return file.Substitution, nil
}

// WriteMixture writes a model file that holds m alone.
func WriteMixture(w io.Writer, m *Mixture) error {
	if err := store.Model.WriteJSON(w, mixtureFile{m}); err != nil {
		return fmt.Errorf("ctmc: %w", err)
	}
	return nil
}
