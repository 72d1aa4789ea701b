package tkf

import (
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/store"
)

var modelFormat = store.Format{Name: ctmc.ModelFormat, Version: ctmc.ModelVersion}

// modelFile is a model file with the parts that package ctmc leaves out. It
// holds one kind of model.
type modelFile struct {
	plainJSON
	Mixture []componentJSON `json:"mixture,omitempty"`
	MixDom  *MixDomParams   `json:"mixdom,omitempty"`
}

type plainJSON struct {
	Indel *Rates      `json:"indel,omitempty"`
	Subst *ctmc.Model `json:"substitution,omitempty"`
}

type componentJSON struct {
	Weight float64 `json:"weight"`
	plainJSON
}

// WriteModel writes a [Model], [Mixture] or [MixDom] as versioned JSON, from
// which [ReadProcess] restores it exactly. [ctmc.ReadModel] reads the
// substitution model of a Model's file.
func WriteModel(w io.Writer, m Process) error {
	var file modelFile
	switch m := m.(type) {
	case *Model:
		file.plainJSON = plainJSON{&m.rates, m.subst}
	case *Mixture:
		for k, c := range m.components {
			file.Mixture = append(file.Mixture, componentJSON{m.weights[k], plainJSON{&c.rates, c.subst}})
		}
	case *MixDom:
		file.MixDom = &m.params
	default:
		return fmt.Errorf("tkf: a model file cannot hold a %T", m)
	}
	if err := modelFormat.WriteJSON(w, file); err != nil {
		return fmt.Errorf("tkf: %w", err)
	}
	return nil
}

// ReadProcess reads whichever model [WriteModel] wrote.
func ReadProcess(r io.Reader) (Process, error) {
	var file modelFile
	if err := modelFormat.ReadJSON(r, &file); err != nil {
		return nil, fmt.Errorf("tkf: %w", err)
	}
	switch {
	case file.Indel != nil && file.Mixture != nil, file.MixDom != nil && (file.Indel != nil || file.Mixture != nil):
		return nil, errors.New(`tkf: the model file has more than one of the parts "indel", "mixture" and "mixdom"`)
	case file.MixDom != nil:
		return asProcess(NewMixDom(*file.MixDom))
	case file.Mixture != nil:
		return asProcess(file.mixture())
	}
	return asProcess(file.model())
}

// asProcess keeps a nil pointer from becoming an interface that is not nil.
func asProcess[P Process](p P, err error) (Process, error) {
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ReadModel is [ReadProcess] for those who need plain TKF91 or TKF92.
func ReadModel(r io.Reader) (*Model, error) {
	p, err := ReadProcess(r)
	if err != nil {
		return nil, err
	}
	m, ok := p.(*Model)
	if !ok {
		return nil, fmt.Errorf("tkf: the file holds a %s model, where plain TKF91 or TKF92 is needed", p.Name())
	}
	return m, nil
}

func (p plainJSON) model() (*Model, error) {
	if p.Indel == nil {
		return nil, errors.New(`tkf: the model file has no "indel" part`)
	}
	return New(p.Subst, *p.Indel)
}

func (f *modelFile) mixture() (*Mixture, error) {
	weights, components := make([]float64, len(f.Mixture)), make([]*Model, len(f.Mixture))
	for k, c := range f.Mixture {
		m, err := c.model()
		if err != nil {
			return nil, fmt.Errorf("%w (component %d)", err, k+1)
		}
		weights[k], components[k] = c.Weight, m
	}
	return NewMixture(weights, components)
}
