package mcmc

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/coaltest"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

func datesOf(ages []float64) (dates []seq.Date) {
	for _, age := range ages {
		dates = append(dates, seq.Date{Earliest: -age, Latest: -age})
	}
	return dates
}

func TestDatedPosteriors(t *testing.T) { testDatedPosteriors(t, 5000, 1000) }

func TestDatedPosteriorsClosely(t *testing.T) {
	testenv.Long(t)
	testDatedPosteriors(t, 300_000, 50_000)
}

func testDatedPosteriors(t *testing.T, draws, undatedDraws int) {
	seed := uint64(0)
	check := func(c coaltest.Case, i int, want coaltest.Posterior, opt Options, draws, thin int) {
		seed++
		opt.Seed = seed
		t.Run(fmt.Sprintf("%s/%d", c.Name, i), func(t *testing.T) {
			checkPosterior(t, must(NewChain(coaltest.Phylogeny(t, want.Rooted, c.Sequences...), opt, 0)), draws, thin, c, want)
		})
	}
	for _, c := range coaltest.DatedCases(t) {
		clock, history := &Clock{Dates: datesOf(c.Ages), Rate: c.Mu}, new(coalescent.History)
		for cell, start := range append([]float64{0}, c.Grid...) {
			history.Epochs = append(history.Epochs, coalescent.Epoch{Start: start, Size: c.N[cell]})
		}
		for i, want := range slices.Concat(c.Fixed, c.Skygrid) {
			opt := Options{Clock: clock, Prior: history}
			if want.Precision > 0 {
				opt.Prior = &coalescent.Skygrid{Points: c.Grid, Precision: want.Precision}
				opt.SizePrior = LogNormal{math.Exp(want.FirstMean), want.FirstSD}
			}
			check(c, i, want, opt, draws, 1)
		}
	}
	// Equal dates give the undated posterior.
	for _, c := range coaltest.Cases(t) {
		clock := &Clock{Dates: datesOf(make([]float64, len(c.Sequences))), Rate: 1}
		for i, want := range c.Fixed {
			check(c, i, want, Options{Clock: clock, FixedSizes: want.N}, undatedDraws, 1)
		}
		for i, want := range c.Skyline {
			check(c, len(c.Fixed)+i, want, Options{Clock: clock, SizePrior: flat}, undatedDraws, 3)
		}
	}
}

// A bottleneck is a user's prior: the size changes once, at an unknown time.
type bottleneck struct{}

func (bottleneck) Parameters() (int, []string) { return 2, []string{"log time"} }

func (bottleneck) LogPrior(x []float64) float64 { return -((x[1]-x[0])*(x[1]-x[0]) + x[2]*x[2]) / 2 }

func (bottleneck) Fill(h *coalescent.History, x []float64) {
	h.Epochs = append(h.Epochs, coalescent.Epoch{Size: math.Exp(x[0])}, coalescent.Epoch{Start: math.Exp(x[2]), Size: math.Exp(x[1])})
}

// A scenario is a prior that can also be drawn from, given the first log size.
type scenario struct {
	name  string
	prior coalescent.Prior
	draw  func(rng *rand.Rand, first float64) []float64
}

func scenarios(tips int) []scenario {
	walk := func(x []float64, steps int, step func() float64) []float64 {
		for i := range steps {
			x = append(x, x[i]+step())
		}
		return x
	}
	return []scenario{
		{"constant", must(coalescent.NewDatedSkyline(tips, 1)), func(_ *rand.Rand, first float64) []float64 { return []float64{first} }},
		{"skyline", must(coalescent.NewDatedSkyline(tips, 3)), func(rng *rand.Rand, first float64) []float64 {
			return walk([]float64{first}, 2, func() float64 { return math.Log(rng.ExpFloat64()) })
		}},
		{"skygrid", &coalescent.Skygrid{Points: []float64{0.2, 0.5, 0.9, 1.5, 2.5}, Shape: 2, Rate: 0.5}, func(rng *rand.Rand, first float64) []float64 {
			tau := (rng.ExpFloat64() + rng.ExpFloat64()) / 0.5
			return append(walk([]float64{first}, 5, func() float64 { return rng.NormFloat64() / math.Sqrt(tau) }), math.Log(tau))
		}},
		{"exponential", coalescent.ExponentialGrowth{SD: 1}, func(rng *rand.Rand, first float64) []float64 {
			return []float64{first, rng.NormFloat64()}
		}},
		{"bottleneck", bottleneck{}, func(rng *rand.Rand, first float64) []float64 {
			return []float64{first, first + rng.NormFloat64(), rng.NormFloat64()}
		}},
	}
}

// simulate draws everything from the prior. Ages lie within a year, some tied and
// some known only to a range. It returns no data for a tree too long to simulate.
func (s scenario) simulate(rng *rand.Rand, tips int) (Draw, *coalescent.Phylogeny, Options) {
	clock := &Clock{RatePrior: LogNormal{3, 0.7}}
	opt := Options{Prior: s.prior, Clock: clock, SizePrior: LogNormal{1, 0.7}, Seed: rng.Uint64()}
	ages := make([]float64, tips)
	for tip := range ages {
		least, width := float64(tip/2)/float64(tips/2), 0.0
		if tip%3 == 0 {
			width = 0.3
		}
		ages[tip] = least + width*rng.Float64()
		clock.Dates = append(clock.Dates, seq.Date{Earliest: -least - width, Latest: -least})
	}
	x := s.draw(rng, 0.7*rng.NormFloat64())
	sizes, _ := s.prior.Parameters()
	truth := Draw{Others: x[sizes:], Rate: 3 * math.Exp(0.7*rng.NormFloat64())}
	for _, q := range x[:sizes] {
		truth.Sizes = append(truth.Sizes, math.Exp(q))
	}
	var err error
	if truth.Genealogy, err = truth.History(s.prior).Simulate(rng, ages, truth.Rate); err != nil {
		return truth, nil, opt
	}
	return truth, must(coalescent.NewPhylogeny(tips, truth.Genealogy.Carriers(), rng.IntN(2) == 0)), opt
}

func (s scenario) quantities(tips int) map[string]quantity {
	sizes, others := s.prior.Parameters()
	quantities := map[string]quantity{
		"rate": logRate, "TMRCA": rankedTime(tips - 2), "first time": rankedTime(0), "middle time": rankedTime(tips / 2),
		"first size": logSize(0), "last size": logSize(sizes - 1),
		"age":    func(d *Draw) float64 { return d.Genealogy.Ages[3] },
		"length": func(d *Draw) float64 { return d.Genealogy.Length() },
	}
	for i, name := range others {
		quantities[name] = other(i)
	}
	return quantities
}

func TestDatedCalibration(t *testing.T) {
	testenv.Long(t)
	const tips, replicates, thin = 12, 1000, 50
	for i, s := range scenarios(tips) {
		t.Run(s.name, func(t *testing.T) {
			rng, ranks := rand.New(rand.NewPCG(uint64(i), 2)), calibration{}
			quantities := s.quantities(tips)
			for done := 0; done < replicates; {
				// A choice that looks at the data alone leaves the ranks uniform.
				if truth, data, opt := s.simulate(rng, tips); data != nil && data.NumSites() < 300 {
					ranks.add(truth, spacedDraws(must(NewChain(data, opt, 0)), thin), quantities)
					done++
				}
			}
			ranks.check(t)
		})
	}
}

func TestCyclesKeepTheTruthsLaw(t *testing.T) { testCyclesKeepTheTruthsLaw(t, 300) }

func TestCyclesKeepTheTruthsLawClosely(t *testing.T) {
	testenv.Long(t)
	testCyclesKeepTheTruthsLaw(t, 20_000)
}

// The truth is an exact draw from the posterior of its data. A chain that starts
// there does not drift on average, however slowly it mixes.
func testCyclesKeepTheTruthsLaw(t *testing.T, replicates int) {
	const tips, cycles = 12, 10
	for i, s := range scenarios(tips) {
		t.Run(s.name, func(t *testing.T) {
			rng, quantities, changes := rand.New(rand.NewPCG(uint64(i), 6)), s.quantities(tips), map[string][]float64{}
			for range replicates {
				truth, data, opt := s.simulate(rng, tips)
				if data == nil || data.NumSites() >= 300 {
					continue
				}
				state := chainState{Random: rng.Uint64(), Tree: truth.Genealogy, Rate: truth.Rate}
				for _, size := range truth.Sizes {
					state.Parameters = append(state.Parameters, math.Log(size))
				}
				state.Parameters = append(state.Parameters, truth.Others...)
				for _, v := range rng.Perm(tips - 1) {
					state.ByRank = append(state.ByRank, int32(tips+v))
				}
				c := must(restoreChain(data, opt, 0, state))
				c.Advance(cycles)
				d := c.Draw()
				for name, value := range quantities {
					changes[name] = append(changes[name], math.Asinh(value(&d))-math.Asinh(value(&truth)))
				}
			}
			worst := 0.0
			for name, values := range changes {
				mean, sd := stat.MeanStdDev(values, nil)
				z := mean / sd * math.Sqrt(float64(len(values)))
				if worst = max(worst, math.Abs(z)); !(math.Abs(z) < 4) {
					t.Errorf("%s drifts by %.3g (z = %.1f)", name, mean, z)
				}
			}
			t.Logf("largest |z| %.2f", worst)
		})
	}
}

// eachDated calls do with data from each scenario.
func eachDated(t *testing.T, tips int, do func(t *testing.T, data *coalescent.Phylogeny, opt Options)) {
	for _, s := range scenarios(tips) {
		for rng := rand.New(rand.NewPCG(1, 3)); ; {
			if _, data, opt := s.simulate(rng, tips); data != nil && data.NumSites() > 5 && data.NumSites() < 300 {
				t.Run(s.name, func(t *testing.T) { do(t, data, opt) })
				break
			}
		}
	}
}

func TestDatedStateMatchesFresh(t *testing.T) {
	eachDated(t, 30, func(t *testing.T, data *coalescent.Phylogeny, opt Options) {
		checkAgainstFresh(t, data, opt, must(NewChain(data, opt, 0)))
	})
}

// slowEnergy is minus the log density of the sorted times, by Simpson's rule.
func slowEnergy(h *coalescent.History, ages, times []float64) (sum float64) {
	marks := slices.Concat([]float64{0}, ages, times)
	for _, e := range h.Epochs {
		marks = append(marks, min(e.Start, times[len(times)-1]))
	}
	slices.Sort(marks)
	count := func(all []float64, t float64) (n int) {
		for _, x := range all {
			if x <= t {
				n++
			}
		}
		return n
	}
	for i, from := range marks[:len(marks)-1] {
		const steps = 20
		j, width := count(times, from), (marks[i+1]-from)/steps
		k := float64(count(ages, from) - j)
		for s := 0.0; s < steps && width > 0; s++ {
			hazard := func(share float64) float64 { return 1 / h.Size(from+width*(s+share), j) }
			sum += k * (k - 1) / 2 * width * (hazard(1e-9) + 4*hazard(0.5) + hazard(1-1e-9)) / 6
		}
	}
	for j, t := range times {
		sum += math.Log(h.Size(t, j))
	}
	return sum
}

func TestTimelineAgainstQuadrature(t *testing.T) {
	const tips = 12
	rng := rand.New(rand.NewPCG(4, 4))
	h := &coalescent.History{Epochs: []coalescent.Epoch{{Size: 2, Growth: 1}, {Start: 0.4, Size: 0.5, Growth: -0.8}, {Start: 1.1, Size: 1}}}
	for range tips - 1 {
		h.Factors = append(h.Factors, 0.5+rng.Float64())
	}
	for range 100 {
		ages := make([]float64, tips)
		for tip := range ages {
			ages[tip] = float64(rng.IntN(8)) / 5
		}
		slices.Sort(ages)
		times := must(h.Simulate(rng, ages, 1e-9)).Times
		line := newTimeline(append(slices.Clone(ages), math.Inf(1)))
		if err := line.load(h, nil); err != nil {
			t.Fatal(err)
		}
		line.build(times)
		before := slowEnergy(h, ages, times)
		check := func(what string, cost float64) {
			after := slowEnergy(h, ages, times)
			total := line.energy().total()
			if math.Abs(after-before-cost) > 1e-5 || math.Abs(total-after) > 1e-5 {
				t.Fatalf("%s: cost %g, want %g; energy %g, want %g", what, cost, after-before, total, after)
			}
			before = after
		}
		j := rng.IntN(tips - 2)
		times[j] = times[tips-2] * rng.Float64()
		cost, _ := line.tryMove(j, times[j])
		line.commit()
		slices.Sort(times)
		check("a coalescence", cost)

		tip, to := rng.IntN(tips), times[tips-2]*rng.Float64()
		cost = line.tipCost(times, ages[tip], to)
		line.moveTip(ages[tip], to)
		line.build(times)
		ages[tip] = to
		check("a tip", cost)
	}
}

func TestResumingDatedTips(t *testing.T) {
	eachDated(t, 10, func(t *testing.T, data *coalescent.Phylogeny, opt Options) {
		if _, grid := opt.Prior.(*coalescent.Skygrid); grid {
			opt.Samples, opt.Thin, opt.MaxIter = 100, 50, 200
			checkResumes(t, data, opt)
		}
	})
}

func TestWeakDatesAreNoEstimate(t *testing.T) {
	history := &coalescent.History{Epochs: []coalescent.Epoch{{Size: 1}}}
	for span, timed := range map[float64]bool{5: true, 0.005: false} {
		ages := make([]float64, 12)
		for tip := range ages {
			ages[tip] = span * float64(tip) / 11
		}
		g := must(history.Simulate(rand.New(rand.NewPCG(1, 5)), ages, 5))
		opt := Options{Groups: 1, Clock: &Clock{Dates: datesOf(ages), Sites: 1000}}
		res := must(Run(context.Background(), must(coalescent.NewPhylogeny(12, g.Carriers(), false)), opt))
		if rate := res.Rate(); !res.Converged || res.Timed() != timed || res.TemporalSignal() != timed || strings.Contains(res.String(), "TOO LITTLE") == timed ||
			timed && (rate.Lower > 5e-3 || rate.Upper < 5e-3) {
			t.Errorf("dates over %g years:\n%v", span, res)
		}
	}
}

func TestBadModelsAreRefused(t *testing.T) {
	data, dates := simulated(3, 3, false), datesOf([]float64{0, 1, 2})
	for want, opt := range map[string]Options{
		"2 dates for 3 tips": {Clock: &Clock{Dates: dates[:2]}},
		"no range of years":  {Clock: &Clock{Dates: datesOf([]float64{0, 1, math.NaN()})}},
		"prior of the rate":  {Clock: &Clock{Dates: dates, RatePrior: flat}},
		"out of range":       {Clock: &Clock{Dates: dates, Rate: -1}},
		"prior of the size":  {SizePrior: LogNormal{Median: 1}},
		"fast sampler":       {Clock: &Clock{Dates: dates}, Sampler: Paper},
		"excludes groups":    {Prior: bottleneck{}, Groups: 2},
		"must rise":          {Prior: &coalescent.Skygrid{Points: []float64{2, 1}, Precision: 1}},
		"positive precision": {Prior: &coalescent.Skygrid{Points: []float64{1}}},
		"for 5 tips":         {Prior: must(coalescent.NewSkyline(5, 2))},
		"starts at 0":        {Prior: new(coalescent.History)},
	} {
		if _, err := Run(context.Background(), data, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}
