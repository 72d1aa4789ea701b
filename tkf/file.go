package tkf

import (
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/store"
)

// ErrNoIndels reports a model file that holds a substitution model alone.
var ErrNoIndels = errors.New(`the model file has no "indel" part`)

// modelFile is a model file with the parts that package ctmc leaves out. It
// holds one kind of model.
type modelFile struct {
	Indel   *Rates          `json:"indel,omitempty"`
	Sites   *ctmc.Mixture   `json:"substitution,omitempty"`
	Mixture []componentJSON `json:"mixture,omitempty"`
	MixDom  *MixDomParams   `json:"mixdom,omitempty"`
}

type componentJSON struct {
	Weight float64     `json:"weight"`
	Indel  *Rates      `json:"indel,omitempty"`
	Subst  *ctmc.Model `json:"substitution,omitempty"`
}

// WriteModel writes a [Model], [SiteMixture], [Mixture] or [MixDom] as versioned
// JSON, from which [ReadSimulator] restores it exactly. [ctmc.ReadMixture] reads
// the substitution model of the first two.
func WriteModel(w io.Writer, m Simulator) error {
	var file modelFile
	switch m := m.(type) {
	case *Model:
		file.Indel, file.Sites = &m.rates, m.Sites()
	case *SiteMixture:
		file.Indel, file.Sites = &m.rates, m.sites
	case *Mixture:
		for k, c := range m.components {
			file.Mixture = append(file.Mixture, componentJSON{m.weights[k], &c.rates, c.subst})
		}
	case *MixDom:
		file.MixDom = &m.params
	default:
		return fmt.Errorf("tkf: a model file cannot hold a %T", m)
	}
	if err := store.Model.WriteJSON(w, file); err != nil {
		return fmt.Errorf("tkf: %w", err)
	}
	return nil
}

// ReadSimulator reads whichever model [WriteModel] wrote.
func ReadSimulator(r io.Reader) (Simulator, error) {
	file, err := readFile(r)
	if err != nil {
		return nil, err
	}
	return file.simulator()
}

// ReadProcess is [ReadSimulator] for those who need to score or align pairs. It
// refuses a [SiteMixture].
func ReadProcess(r io.Reader) (Process, error) {
	return readAs[Process](r, "one that can align pairs: plain TKF91 or TKF92, a mixture of them, or MixDom")
}

// ReadModel is [ReadSimulator] for those who need plain TKF91 or TKF92.
func ReadModel(r io.Reader) (*Model, error) {
	return readAs[*Model](r, "plain TKF91 or TKF92")
}

// ReadSites reads the [Simulator.Sites] of any model file, even one that has no
// indel model.
func ReadSites(r io.Reader) (*ctmc.Mixture, error) {
	file, err := readFile(r)
	if err != nil {
		return nil, err
	}
	if file.Sites != nil {
		return file.Sites, nil
	}
	m, err := file.simulator()
	if err != nil {
		return nil, err
	}
	return m.Sites(), nil
}

func readAs[M Simulator](r io.Reader, needed string) (m M, err error) {
	read, err := ReadSimulator(r)
	if err != nil {
		return m, err
	}
	m, ok := read.(M)
	if !ok {
		return m, fmt.Errorf("tkf: the file holds the model %s, where there must be %s", read.Name(), needed)
	}
	return m, nil
}

func readFile(r io.Reader) (file modelFile, err error) {
	switch err := store.Model.ReadJSON(r, &file); {
	case err != nil:
		return file, fmt.Errorf("tkf: %w", errtext.Bare(err))
	case file.Indel != nil && file.Mixture != nil, file.MixDom != nil && (file.Indel != nil || file.Mixture != nil):
		return file, errors.New(`tkf: the model file has more than one of the parts "indel", "mixture" and "mixdom"`)
	}
	return file, nil
}

func (f *modelFile) simulator() (Simulator, error) {
	switch {
	case f.MixDom != nil:
		return asSimulator(NewMixDom(*f.MixDom))
	case f.Mixture != nil:
		return asSimulator(f.mixture())
	case f.Indel == nil:
		return nil, fmt.Errorf("tkf: %w", ErrNoIndels)
	case f.Sites != nil && f.Sites.Len() == 1 && f.Sites.Class(0).Rate == 1:
		return asSimulator(New(f.Sites.Class(0).Model, *f.Indel))
	}
	return asSimulator(NewSiteMixture(f.Sites, *f.Indel))
}

// asSimulator keeps a nil pointer from becoming an interface that is not nil.
func asSimulator[M Simulator](m M, err error) (Simulator, error) {
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (f *modelFile) mixture() (m *Mixture, err error) {
	weights, components := make([]float64, len(f.Mixture)), make([]*Model, len(f.Mixture))
	for k, c := range f.Mixture {
		if c.Indel == nil {
			return nil, fmt.Errorf(`tkf: component %d has no "indel" part`, k+1)
		}
		if components[k], err = New(c.Subst, *c.Indel); err != nil {
			return nil, fmt.Errorf("%w (component %d)", err, k+1)
		}
		weights[k] = c.Weight
	}
	return NewMixture(weights, components)
}
