package coalescent_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
)

// Two tips meet after the older one's age, with a chance of exp(−∫1/N) to be apart
// still. Its integral is the mean time of the root.
func TestTwoDatedTipsUnderEachPrior(t *testing.T) {
	skyline, _ := coalescent.NewDatedSkyline(2, 1)
	skygrid, _ := coalescent.NewSkygrid(3, 2)
	for name, h := range map[string]*coalescent.History{
		"constant":    coalescent.NewHistory(skyline, []float64{1.5}, nil),
		"skygrid":     coalescent.NewHistory(skygrid, []float64{2, 0.5, 1}, []float64{0}),
		"exponential": coalescent.NewHistory(coalescent.ExponentialGrowth{}, []float64{3}, []float64{2}),
		"epochs":      {Epochs: []coalescent.Epoch{{Size: 1, Growth: -2}, {Start: 1, Size: 4, Growth: 1}}},
	} {
		const age, rate, step = 0.5, 3, 0.01
		want, hazard := age, 0.0
		for at := age; hazard < 30; at += step {
			more := quad.Fixed(func(s float64) float64 { return 1 / h.Size(s, 0) }, at, at+step, 2, nil, 0)
			want += step * math.Exp(-hazard-more/2)
			hazard += more
		}
		rng, roots, excess := rand.New(rand.NewPCG(1, 2)), make([]float64, 10_000), make([]float64, 10_000)
		for i := range roots {
			g, err := h.Simulate(rng, []float64{age, 0}, rate)
			if err != nil || g.Validate() != nil {
				t.Fatalf("%s: %v, error %v", name, g, err)
			}
			roots[i], excess[i] = g.Height()-want, float64(len(g.Carriers()))-rate*(2*want-age)
		}
		for what, values := range map[string][]float64{"root": roots, "number of sites": excess} {
			if mean, sd := stat.MeanStdDev(values, nil); math.Abs(mean) > 4*sd/100 {
				t.Errorf("%s: the mean %s is off by %g", name, what, mean)
			}
		}
	}
}

func TestHistoriesThatCannotBeSimulated(t *testing.T) {
	for name, h := range map[string]coalescent.History{
		"empty":    {},
		"no root":  {Epochs: []coalescent.Epoch{{Size: 1e6, Growth: -1}}},
		"unsorted": {Epochs: []coalescent.Epoch{{Size: 1}, {Start: -1, Size: 1}}},
		"size 0":   {Epochs: []coalescent.Epoch{{}}},
		"factors":  {Epochs: []coalescent.Epoch{{Size: 1}}, Factors: []float64{1, 1}},
	} {
		if _, err := h.Simulate(rand.New(rand.NewPCG(1, 2)), []float64{0, 1}, 1); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
