package em

import (
	"fmt"

	"github.com/ramus-phylo/ramus/ctmc"
)

// FixedModel returns the family whose only member is m, scaled to a mean rate of
// 1, so that [FitTree] fits only branch lengths. It is what [ParseModel] makes of a
// model file, for a model that is in memory. The name is for reports.
func FixedModel(name string, m *ctmc.Mixture) (ModelSpec, error) {
	if m == nil || m.Len() == 0 || m.MeanRate() == 0 {
		return ModelSpec{}, fmt.Errorf("em: model %q has no substitutions", name)
	}
	s := ModelSpec{text: name, exchange: FixedExchange}
	s.setClasses(m)
	return s, nil
}
