package em

import (
	"bytes"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
)

func TestMeanMatrixMatchesItsMixtureOverShortTimes(t *testing.T) {
	first, second := certain(ctmc.HKY85(4, []float64{0.1, 0.2, 0.3, 0.4})), certain(ctmc.HKY85(1, []float64{0.5, 0.2, 0.2, 0.1}))
	for _, sites := range []*ctmc.Mixture{
		first.Mixture(),
		certain(first.Mixture().WithRates([]float64{0, 3}, nil)),
		certain(ctmc.NewMixture(ctmc.Class{Model: first, Rate: 0.5, Weight: 0.7}, ctmc.Class{Model: second, Rate: 3, Weight: 0.3})),
	} {
		var file bytes.Buffer
		if err := ctmc.WriteMixture(&file, sites); err != nil {
			t.Fatal(err)
		}
		const time = 1e-5
		joint := func(m *ctmc.Mixture) []float64 {
			sum := make([]float64, 16)
			for _, c := range m.Classes() {
				for ab, p := range c.Model.Transition(nil, c.Rate*time) {
					sum[ab] += c.Weight * c.Model.Freq(ab/4) * p
				}
			}
			return sum
		}
		if got, want := joint(certain(ReadMeanMatrix(&file)).Mixture()), joint(sites); floats.Distance(got, want, 1) > 20*time*time {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
