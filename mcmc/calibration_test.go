package mcmc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/testenv"
)

// A calibration counts the ranks of true values among posterior draws, which are
// uniform if the truth came from the prior (Talts et al. 2018).
type calibration map[string]*[calibrationBins]float64

const calibrationBins, calibrationDraws = 10, 19

func (c calibration) add(truth Draw, draws []Draw, quantities map[string]quantity) {
	for name, value := range quantities {
		rank := 0
		for _, d := range draws {
			if value(&d) < value(&truth) {
				rank++
			}
		}
		if c[name] == nil {
			c[name] = new([calibrationBins]float64)
		}
		c[name][rank*calibrationBins/(calibrationDraws+1)]++
	}
}

func (c calibration) check(t *testing.T) {
	t.Helper()
	least, worst := 1.0, ""
	for name, counts := range c {
		total, chi := 0.0, 0.0
		for _, count := range counts {
			total += count
		}
		for _, count := range counts {
			want := total / calibrationBins
			chi += (count - want) * (count - want) / want
		}
		p := distuv.ChiSquared{K: calibrationBins - 1}.Survival(chi)
		if p < least {
			least, worst = p, fmt.Sprint(name, *counts)
		}
		if p < 1e-4 {
			t.Errorf("%s has the ranks %v (p = %.2g)", name, *counts, p)
		}
	}
	t.Logf("%d quantities, least p %.3f: %s", len(c), least, worst)
}

func spacedDraws(c *Chain, thin int) []Draw {
	c.Advance(5 * thin)
	draws := make([]Draw, calibrationDraws)
	for i := range draws {
		c.Advance(thin)
		draws[i] = c.Draw()
	}
	return draws
}

// The prior of the first size is flat in its log. It is drawn here from a range so
// wide that data with a moderate number of sites never come from its ends, and a
// choice that looks at the data alone leaves the ranks uniform.
func TestCalibration(t *testing.T) {
	testenv.Long(t)
	const tips = 24
	for _, groups := range []int{tips - 1, 4} {
		for _, v := range variants[:2] {
			t.Run(fmt.Sprint(groups, v.name), func(t *testing.T) {
				rng, ranks := rand.New(rand.NewPCG(uint64(groups), 1)), calibration{}
				prior := must(coalescent.NewSkyline(tips, groups))
				for done := 0; done < 500; {
					truth, sizes := Draw{}, make([]float64, tips-1)
					for g, size := 0, math.Exp(30*rng.Float64()-10); g < groups; g, size = g+1, size*rng.ExpFloat64() {
						truth.Sizes = append(truth.Sizes, size)
						for j, end := prior.Group(g); j < end; j++ {
							sizes[j] = size
						}
					}
					var err error
					truth.Genealogy, _, err = coalescent.Simulate(rng, tips, func(j int, _ float64) float64 { return sizes[j] })
					if err != nil {
						continue // too many sites
					}
					carriers := truth.Genealogy.Carriers()
					if len(carriers) < 10 || len(carriers) > 100 {
						continue
					}
					done++
					data := must(coalescent.NewPhylogeny(tips, carriers, done%2 == 0))
					ranks.add(truth, spacedDraws(v.chain(t, data, Options{Groups: groups, Seed: rng.Uint64()}), 30), map[string]quantity{
						"first time": rankedTime(0), "middle time": rankedTime(tips / 2), "TMRCA": rankedTime(tips - 2),
						"first size": logSize(0), "middle size": logSize(groups / 2), "last size": logSize(groups - 1),
					})
				}
				ranks.check(t)
			})
		}
	}
}
