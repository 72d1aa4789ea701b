package tkf

import (
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/store"
)

var modelFormat = store.Format{Name: ctmc.ModelFormat, Version: ctmc.ModelVersion}

// modelFile is a model file with the part that package ctmc leaves out.
type modelFile struct {
	Indel *Rates      `json:"indel"`
	Subst *ctmc.Model `json:"substitution"`
}

// WriteModel writes m as versioned JSON, from which [ReadModel] restores it
// exactly. [ctmc.ReadModel] reads the substitution model of the same file.
func WriteModel(w io.Writer, m *Model) error {
	if err := modelFormat.WriteJSON(w, modelFile{Indel: &m.rates, Subst: m.subst}); err != nil {
		return fmt.Errorf("tkf: %w", err)
	}
	return nil
}

// ReadModel reads a model that [WriteModel] wrote.
func ReadModel(r io.Reader) (*Model, error) {
	var file modelFile
	if err := modelFormat.ReadJSON(r, &file); err != nil {
		return nil, fmt.Errorf("tkf: %w", err)
	}
	if file.Indel == nil {
		return nil, errors.New(`tkf: the model file has no "indel" part`)
	}
	return New(file.Subst, *file.Indel)
}
