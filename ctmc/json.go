package ctmc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/store"
	"github.com/ramus-phylo/ramus/seq"
)

// IsModelFile reports whether a path names a model.json file, gzipped or not, as
// opposed to a PAML file or a built-in model.
func IsModelFile(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".json")
}

// modelJSON is the "substitution" part of a model file. A site belongs to one of
// the classes and, independently, has one of the rates.
type modelJSON struct {
	Name     string      `json:"name"`
	Alphabet string      `json:"alphabet"`
	Classes  []classJSON `json:"classes"`
	Rates    []rateJSON  `json:"rates,omitempty"`
}

// decode refuses a huge list before it has taken up gigabytes.
func (m *modelJSON) decode(text []byte) error {
	const maxObjects = 4 * MaxClasses // room for classes, rates and braces in the name
	if bytes.Count(text, []byte("{")) > maxObjects {
		return fmt.Errorf("ctmc: the substitution model has too many classes or rates; the limit is %d", MaxClasses)
	}
	return json.Unmarshal(text, m)
}

type classJSON struct {
	Weight   float64 `json:"weight"`
	Exchange numbers `json:"exchangeabilities"`
	Freqs    numbers `json:"frequencies"`
}

type rateJSON struct {
	Weight float64 `json:"weight"`
	Rate   float64 `json:"rate"`
}

func (r *rateJSON) UnmarshalJSON(text []byte) error {
	var given struct{ Weight, Rate *float64 }
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	}
	if given.Weight == nil || given.Rate == nil {
		return errors.New(`ctmc: a rate class needs numbers for "weight" and "rate"`)
	}
	*r = rateJSON{Weight: *given.Weight, Rate: *given.Rate}
	return nil
}

// numbers refuses null, which other programs write for NaN and package json
// would read as 0.
type numbers []float64

func (n *numbers) UnmarshalJSON(text []byte) error {
	if bytes.Contains(text, []byte("null")) {
		return errors.New("ctmc: an exchangeability or frequency is null")
	}
	return json.Unmarshal(text, (*[]float64)(n))
}

func (c classJSON) model(name string, a *seq.Alphabet) (*Model, error) {
	if c.Exchange == nil || c.Freqs == nil {
		return nil, errors.New(`ctmc: a class needs "exchangeabilities" and "frequencies"`)
	}
	m, err := New(a, c.Exchange, c.Freqs)
	if err != nil {
		return nil, err
	}
	m.name = cmp.Or(name, m.name)
	return m, nil
}

// MarshalJSON gives the "substitution" part of a model file. Unmarshaling it
// gives back exactly the same model.
func (m *Model) MarshalJSON() ([]byte, error) {
	if m.alphabet == nil {
		return nil, errors.New("ctmc: the zero Model cannot be stored")
	}
	return json.Marshal(modelJSON{
		Name: m.name, Alphabet: m.alphabet.Name(),
		Classes: []classJSON{{Weight: 1, Exchange: m.exchange, Freqs: m.freqs}},
	})
}

// UnmarshalJSON sets a new, zero Model from the "substitution" part of a model
// file, as [ReadModel] does. Never call it on a model that is in use.
func (m *Model) UnmarshalJSON(text []byte) error {
	var stored modelJSON
	if err := stored.decode(text); err != nil {
		return err
	}
	if len(stored.Classes) != 1 {
		return fmt.Errorf("ctmc: the substitution model has %d classes, where a single rate matrix is needed", len(stored.Classes))
	}
	if slices.ContainsFunc(stored.Rates, func(r rateJSON) bool { return r.Rate != 1 }) {
		return errors.New(`ctmc: the substitution model has rate variation among sites, where a single rate is needed; to use its matrix alone, remove "rates" from the file`)
	}
	a, err := seq.ParseAlphabet(stored.Alphabet)
	if err != nil {
		return err
	}
	read, err := stored.Classes[0].model(stored.Name, a)
	if err != nil {
		return err
	}
	*m = *read
	return nil
}

type modelFile struct {
	Substitution *Model `json:"substitution"`
}

// ReadModel reads the rate matrix of a model file, whichever program wrote it.
// It leaves aside the file's indel model. It refuses several matrices or rates,
// which [ReadMixture] reads.
func ReadModel(r io.Reader) (*Model, error) { return readModel(r, "") }

func readModel(r io.Reader, name string) (*Model, error) {
	var file modelFile
	err := store.Model.ReadJSON(r, &file)
	if err == nil && file.Substitution == nil {
		err = errors.New(`the model file has no "substitution" part`)
	}
	if err != nil {
		return nil, &ParseError{Package: "ctmc", File: name, Err: errtext.Bare(err)}
	}
	return file.Substitution, nil
}

// WriteModel writes a model file that holds m alone.
func WriteModel(w io.Writer, m *Model) error {
	if err := store.Model.WriteJSON(w, modelFile{m}); err != nil {
		return fmt.Errorf("ctmc: %w", err)
	}
	return nil
}
