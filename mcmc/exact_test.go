package mcmc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/coaltest"
	"github.com/ramus-phylo/ramus/internal/testenv"
)

// A tally compares the means of many quantities with their expected values, by
// standard errors from batch means.
type tally struct {
	draws int
	batch int
	sums  map[string]*expectation
}

type expectation struct {
	want, wantError float64
	batches         [batches]float64
}

const batches = 50

func newTally(draws int) *tally { return &tally{draws: draws, sums: map[string]*expectation{}} }

// expect returns the function that records each draw's value of a quantity.
func (t *tally) expect(want, wantError float64, name ...any) func(float64) {
	e := &expectation{want: want, wantError: wantError}
	t.sums[fmt.Sprintf("%v", name)] = e
	return func(x float64) { e.batches[t.batch] += x * batches / float64(t.draws) }
}

// chances is expect for events, which may be too rare for batches to show their
// error: it is at least that of independent draws, and of one occurrence.
func (t *tally) chances(want float64, name ...any) func(float64) {
	n := float64(t.draws)
	if want > 0 && want < 1 {
		return t.expect(want, math.Sqrt(want*(1-want)/n)+1/n, name...)
	}
	return t.expect(want, 0, name...)
}

func (t *tally) run(c *Chain, thin int, record func(Draw)) {
	c.Advance(t.draws * thin / 20)
	for i := range t.draws {
		c.Advance(thin)
		t.batch = i * batches / t.draws
		record(c.Draw())
	}
}

func (t *tally) check(tb testing.TB, limit float64) {
	tb.Helper()
	worst := 0.0
	for name, e := range t.sums {
		mean, sd := stat.MeanStdDev(e.batches[:], nil)
		z := (mean - e.want) / (math.Hypot(sd/math.Sqrt(batches), e.wantError) + 1e-9)
		if worst = max(worst, math.Abs(z)); !(math.Abs(z) < limit) {
			tb.Errorf("%s is %.5g, want %.5g (z = %.1f)", name, mean, e.want, z)
		}
	}
	tb.Logf("%d quantities, largest |z| %.2f", len(t.sums), worst)
}

// A variant is one of the samplers, with the two that Fast chooses between apart.
type variant struct {
	name    string
	sampler Sampler
	trees   bool
}

var variants = []variant{{"trees", Fast, true}, {"swaps", Paper, false}, {"smc", SMC, false}}

func (v variant) chain(tb testing.TB, data *coalescent.Phylogeny, opt Options) *Chain {
	tb.Helper()
	opt.Sampler, opt.Particles = v.sampler, max(4, data.NumTips()-4)
	state, err := randomState(data, opt, v.trees, newSource(opt.Seed, 0))
	if err != nil {
		tb.Fatal(err)
	}
	c, err := restoreChain(data, opt, 0, state)
	if err != nil {
		tb.Fatal(err)
	}
	if s, ok := c.sampler.(*treeSampler); ok && data.NumTips() < 30 {
		if h := s.pacer.(*intervalPacer).hopper; h != nil {
			h.sweeps = 1 // so that small cases test it too
		}
	}
	return c
}

// With fewer draws, batches are too short to show the error of a skewed quantity.
// SMC meets the larger cases in the long test only.
func TestExactPosteriors(t *testing.T) { testExactPosteriors(t, 2500, 6) }

func TestExactPosteriorsClosely(t *testing.T) {
	testenv.Long(t)
	testExactPosteriors(t, 100_000, math.MaxInt)
}

func testExactPosteriors(t *testing.T, draws, mostSMCTips int) {
	seed := uint64(0)
	for _, c := range coaltest.Cases(t) {
		for i, want := range slices.Concat(c.Fixed, c.Skyline) {
			for _, v := range variants {
				if seed++; v.sampler == SMC && len(c.Sequences) > mostSMCTips {
					continue
				}
				t.Run(fmt.Sprintf("%s/%d/%s", c.Name, i, v.name), func(t *testing.T) {
					data := coaltest.Phylogeny(t, want.Rooted, c.Sequences...)
					chain := v.chain(t, data, Options{FixedSizes: want.N, Seed: seed})
					checkPosterior(t, chain, draws, 1, c, want)
				})
			}
		}
	}
}

func checkPosterior(t *testing.T, chain *Chain, draws, thin int, c coaltest.Case, want coaltest.Posterior) {
	t.Helper()
	tally := newTally(draws)
	recorders := []func(Draw){expectMoments(tally, want), expectGenotypes(t, tally, c, want), expectShape(tally, want)}
	tally.run(chain, thin, func(d Draw) {
		for _, record := range recorders {
			record(d)
		}
	})
	// Some 5,000 quantities are compared in all.
	tally.check(t, 5)
}

func expectMoments(t *tally, want coaltest.Posterior) func(Draw) {
	var records []func(Draw)
	moments := func(name string, mean, variance float64, value quantity) {
		first := t.expect(mean, 0, name)
		records = append(records, func(d Draw) { first(value(&d)) })
		if variance > 0 {
			second := t.expect(variance, 0, "variance of", name)
			records = append(records, func(d Draw) { second(math.Pow(value(&d)-mean, 2)) })
		}
	}
	if want.Height > 0 {
		moments("height", want.Height, want.HeightVariance, func(d *Draw) float64 { return d.Genealogy.Height() })
	}
	for j, mean := range want.Times {
		moments(fmt.Sprint("time ", j), mean, 0, rankedTime(j))
	}
	for g, mean := range want.LogN {
		moments(fmt.Sprint("log N ", g), mean, want.LogNVariance[g], logSize(g))
	}
	return func(d Draw) {
		for _, record := range records {
			record(d)
		}
	}
}

// expectGenotypes checks where the root and the first event are.
func expectGenotypes(tb testing.TB, t *tally, c coaltest.Case, want coaltest.Posterior) func(Draw) {
	var root, first []func(float64)
	for g, p := range want.Root {
		root = append(root, t.chances(p, "root", g))
	}
	for g, p := range want.FirstEvent {
		first = append(first, t.chances(p, "first event", g))
	}
	rng := rand.New(rand.NewPCG(1, 1))
	n := len(c.Sequences)
	distance := make([]int, 2*n-1)
	return func(d Draw) {
		g := d.Genealogy
		// The first event is the first coalescence, or a mutation above a tip.
		tip, when := int(g.Children[0][0]), g.Times[0]
		for j, pair := range slices.Backward(g.Children) {
			for _, v := range pair {
				distance[v] = distance[n+j] + int(g.Mutations[v])
				for i := int32(0); int(v) < n && i < g.Mutations[v]; i++ {
					if at := rng.Float64() * g.Times[j]; at < when {
						tip, when = int(v), at
					}
				}
			}
		}
		at := slices.IndexFunc(c.Genotypes, func(x coaltest.Genotype) bool { return slices.Equal(x.Distances, distance[:n]) })
		if at < 0 {
			tb.Fatalf("no genotype is %v mutations from the tips", distance[:n])
		}
		if root != nil {
			root[at](1)
		}
		if first != nil {
			first[slices.IndexFunc(c.Genotypes, func(x coaltest.Genotype) bool { return x.Distances[tip] == 0 })](1)
		}
	}
}

// expectShape checks the clades and the F matrix.
func expectShape(t *tally, want coaltest.Posterior) func(Draw) {
	if want.Clades == nil {
		return func(Draw) {}
	}
	n := len(want.Times) + 1
	clades := make([]func(float64), 1<<n)
	for set := range clades {
		name := ""
		for tip := range n {
			if set>>tip&1 == 1 {
				name += strconv.Itoa(tip)
			}
		}
		if len(name) > 1 && len(name) < n {
			clades[set] = t.chances(want.Clades[name], "clade", name)
		}
	}
	var entries []func(float64)
	for i, row := range want.FMatrix {
		for j, mean := range row {
			entries = append(entries, t.expect(mean, 1/float64(t.draws), "F", i, j))
		}
	}
	sets := make([]int, 2*n-1)
	for tip := range n {
		sets[tip] = 1 << tip
	}
	return func(d Draw) {
		for j, pair := range d.Genealogy.Children[:n-2] {
			sets[n+j] = sets[pair[0]] | sets[pair[1]]
			clades[sets[n+j]](1)
		}
		for i, x := range slices.Concat(d.Genealogy.FMatrix()...) {
			entries[i](float64(x))
		}
	}
}

// With one or two groups the posterior follows from the exact likelihood by
// quadrature.
func TestGroupsAgainstQuadrature(t *testing.T) {
	rows := []string{"1000", "1000", "1000", "1100", "0010", "0010", "0011", "0000", "0000"}
	for _, groups := range []int{1, 2} {
		data := coaltest.Phylogeny(t, groups == 1, rows...)
		want := integrateGroups(t, data, groups)
		for _, v := range variants {
			t.Run(fmt.Sprint(groups, v.name), func(t *testing.T) {
				tally := newTally(5000)
				tally.run(v.chain(t, data, Options{Groups: groups}), 1, expectMoments(tally, want))
				tally.check(t, 4)
			})
		}
	}
}

func integrateGroups(t *testing.T, data *coalescent.Phylogeny, groups int) coaltest.Posterior {
	prior, err := coalescent.NewSkyline(data.NumTips(), groups)
	if err != nil {
		t.Fatal(err)
	}
	const points, lowest, spacing = 30, -13, 0.6
	values, sizes := make([][]float64, groups), make([]float64, data.NumTips()-1)
	var weights []float64
	for cell := range int(math.Pow(points, float64(groups))) {
		q := []float64{lowest + spacing*float64(cell%points), lowest + spacing*float64(cell/points)}[:groups]
		if q[0] < -7 || prior.LogPrior(q) < -30 {
			continue
		}
		for g := range q {
			values[g] = append(values[g], q[g])
			for j, end := prior.Group(g); j < end; j++ {
				sizes[j] = math.Exp(q[g])
			}
		}
		logLikelihood, err := data.LogLikelihood(sizes)
		if err != nil {
			t.Fatal(err)
		}
		weights = append(weights, math.Exp(logLikelihood+prior.LogPrior(q)))
	}
	var want coaltest.Posterior
	for _, q := range values {
		mean, variance := stat.PopMeanVariance(q, weights)
		want.LogN, want.LogNVariance = append(want.LogN, mean), append(want.LogNVariance, variance)
	}
	return want
}

// Two tips m mutations apart have θ = 2N beta prime with shapes m and 1.
func TestTwoTips(t *testing.T) {
	const m = 3
	digamma, trigamma := 1+1.0/2, math.Pi*math.Pi/3-1-1.0/4 // ψ(m) − ψ(1), ψ'(m) + ψ'(1)
	data := coaltest.Phylogeny(t, false, "110", "001")
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			tally := newTally(5000)
			want := coaltest.Posterior{LogN: []float64{digamma - math.Ln2}, LogNVariance: []float64{trigamma}, Height: m / 2.0, HeightVariance: m / 4.0}
			tally.run(v.chain(t, data, Options{}), 2, expectMoments(tally, want))
			tally.check(t, 4)
		})
	}
}
