package indel

import (
	"fmt"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// A uniformModel has one set of indel rates for all sites and families. It is a
// [*tkf.Model] or a [*tkf.SiteMixture].
type uniformModel interface {
	tkf.Simulator
	Rates() tkf.Rates
}

// pairFreqs returns the probability of each state, and of each pair of states a
// time t apart, at a site whose class is not known.
func pairFreqs(sites *ctmc.Mixture, t float64) (freqs, joint []float64) {
	n := sites.Alphabet().Size()
	freqs, joint = make([]float64, n), make([]float64, n*n)
	probs := make([]float64, n*n)
	for _, class := range sites.Classes() {
		class.Model.Transition(probs, t*class.Rate)
		for a := range n {
			weight := class.Weight * class.Model.Freq(a)
			freqs[a] += weight
			for b := range n {
				joint[a*n+b] += weight * probs[a*n+b]
			}
		}
	}
	return freqs, joint
}

// asProcess returns a model that can score pairs. TKF92 with site classes is the
// limit of a MixDom of one type whose domains are so rare and lasting that a pair
// has just one.
func asProcess(model tkf.Simulator) (tkf.Process, error) {
	if process, ok := model.(tkf.Process); ok {
		return process, nil
	}
	uniform, ok := model.(uniformModel)
	if !ok {
		return nil, fmt.Errorf("indel: the model %s cannot align pairs", model.Name())
	}
	const rare = 1e-9
	rates := uniform.Rates()
	params := tkf.MixDomParams{Lambda: rare * rare * rates.Mu, Mu: rare * rates.Mu}
	fragment := tkf.Fragment{Weight: 1, Next: []float64{rates.R}}
	for _, class := range model.Sites().Classes() {
		scaled, err := class.Model.Scaled(class.Rate)
		if err != nil {
			return nil, err
		}
		params.Classes, fragment.Classes = append(params.Classes, scaled), append(fragment.Classes, class.Weight)
	}
	params.Domains = []tkf.Domain{{Weight: 1, Lambda: rates.Lambda, Mu: rates.Mu, Fragments: []tkf.Fragment{fragment}}}
	return tkf.NewMixDom(params)
}
