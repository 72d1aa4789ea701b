package em

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// The samples are 70% of one class and 30% of another, at times on the grid.
var cherryClasses = []*ctmc.Model{
	certain(certain(ctmc.HKY85(6, []float64{0.4, 0.1, 0.1, 0.4})).Scaled(0.6)),
	certain(certain(ctmc.HKY85(1, []float64{0.1, 0.4, 0.4, 0.1})).Scaled(1.5)),
}

var cherrySites = certain(ctmc.NewMixture(ctmc.Class{Model: cherryClasses[0], Rate: 1, Weight: 0.7}, ctmc.Class{Model: cherryClasses[1], Rate: 1, Weight: 0.3}))

func mixedCherries(n int) (families []Cherries) {
	truth := certain(tkf.NewMixture([]float64{0.7, 0.3}, []*tkf.Model{
		certain(tkf.New(cherryClasses[0], tkf.RatesForLength(0.05, 0.7, 100))),
		certain(tkf.New(cherryClasses[1], tkf.RatesForLength(0.2, 0.3, 100))),
	}))
	rng, times := rand.New(rand.NewPCG(1, 1)), cherryTimes()
	for i := range n {
		time := times[84+6*(i%2)]
		pair, path, err := truth.SimulatePair(rng, time)
		x, y, err := certain(path, err).Rows(pair.X, pair.Y)
		families = append(families, certain(Cherries{Pairs: []Cherry{{X: x, Y: y, Time: time}}}, err))
	}
	return families
}

func mixedColumns(pairs, columns int) []Cherries {
	rng, time := rand.New(rand.NewPCG(1, 1)), cherryTimes()[88]
	family := Cherries{Pairs: make([]Cherry, pairs)}
	for i := range family.Pairs {
		p := Cherry{X: make([]seq.Symbol, columns), Y: make([]seq.Symbol, columns), Time: time}
		for j := range columns {
			m := cherryClasses[j%10/7]
			p.X[j] = m.Draw(rng)
			m.Evolve(rng, p.Y[j:j+1], p.X[j:j+1], time)
		}
		family.Pairs[i] = p
	}
	return []Cherries{family}
}

// Each class has 10,000 changes or more. The bounds are three standard errors.
func checkCherryClasses(t *testing.T, got []CherryClass) {
	t.Helper()
	wantWithin(t, "weight", got[0].Weight, 0.7, 0.035)
	for k, want := range cherryClasses {
		wantWithin(t, "mean rate", got[k].Matrix.MeanRate(), want.MeanRate(), 0.04*want.MeanRate())
		wantWithin(t, "π of A", got[k].Matrix.Freq(0), want.Freq(0), 0.008)
	}
}

func TestCherryMixtureRecoversItsComponents(t *testing.T) {
	fit := certain(FitCherryMixture(t.Context(), cherryTruth(), 2, mixedCherries(1500), CherryMixtureOptions{Starts: 2}))
	got := CherryModel{Mixture: fit.Model}.Classes()
	checkCherryClasses(t, got)
	// The components have about 900 and 3,500 indels.
	wantWithin(t, "μ", got[0].Rates.Mu, 0.05, 0.005)
	wantWithin(t, "μ", got[1].Rates.Mu, 0.2, 0.012)
	wantWithin(t, "r", got[0].Rates.R, 0.7, 0.025)
	wantWithin(t, "r", got[1].Rates.R, 0.3, 0.025)
}

func TestSiteClassesAreRecovered(t *testing.T) {
	families := mixedColumns(20, 4000)
	fit := certain(FitSiteClasses(t.Context(), ctmc.JC69(seq.DNA), 2, families, CherryMixtureOptions{Starts: 2}))
	classes := CherryModel{Single: cherryTruth(), Sites: fit.Model}.Classes()
	checkCherryClasses(t, classes)

	pairs := families[0].Pairs
	columns := make([]float64, len(pairs[0].X))
	for _, c := range classes {
		p := c.Matrix.Transition(nil, pairs[0].Time)
		for j := range columns {
			product := c.Weight
			for _, pair := range pairs {
				product *= c.Matrix.Freq(int(pair.X[j])) * p[pair.X[j]*4+pair.Y[j]]
			}
			columns[j] += product
		}
	}
	want := 0.0
	for _, p := range columns {
		want += math.Log(p)
	}
	wantWithin(t, "log-likelihood", fit.LogLikelihood, want, 1e-6)
}

// mixedFamily evolves the two classes down a balanced tree of 32 close relatives.
func mixedFamily(columns int) (f CherryFamily) {
	tips := 0
	var clade func(depth int) string
	clade = func(depth int) string {
		if depth == 0 {
			tips++
			return fmt.Sprint("t", tips, ":0.05")
		}
		return "(" + clade(depth-1) + "," + clade(depth-1) + "):0.05"
	}
	f.Tree = certain(tree.Parse(clade(5) + ";"))
	rows := certain(cherrySites.Simulate(rand.New(rand.NewPCG(1, 1)), f.Tree, columns))
	for _, v := range f.Tree.Tips() {
		f.Rows = append(f.Rows, seq.Sequence{Name: f.Tree.Nodes[v].Label, Letters: seq.DNA.Decode(rows[v])})
	}
	return f
}

// The judge is the exact likelihood on the tree. The truth gains on the best
// single matrix, and the classes must get most of that gain.
func TestSiteClassesOfCloseRelativesNeedTheTree(t *testing.T) {
	f := mixedFamily(2000)
	pruner := certain(ctmc.NewPruner(certain(ctmc.NewPatterns(seq.Alignment(f.Family), seq.DNA)), f.Tree, 1))
	score := func(m *ctmc.Mixture, stretch float64) float64 {
		return certain(pruner.LogLikelihood(t.Context(), certain(m.WithRates([]float64{stretch}, nil)), nil))
	}
	opt := CherryOptions{Count: CountOptions{CherrySettings: CherrySettings{Rates: 1}}, Classes: 2, Starts: 2}
	onTree := certain(FitCherries(t.Context(), streamOf(f), opt))
	opt.Count.Method = Neighbors
	published := certain(FitCherries(t.Context(), streamOf(f), opt))

	single := score(onTree.Single.Subst().Mixture(), onTree.Stretch)
	possible, got, byPairs := score(cherrySites, 1)-single, score(onTree.Sites, onTree.Stretch)-single, score(published.Sites, published.Stretch)-single
	if t.Logf("gains: %.0f possible, %.0f on the tree, %.0f by pairs", possible, got, byPairs); got < 0.8*possible || got < byPairs {
		t.Fail()
	}
}

// The steps are taken bare, since Fit would hide a fall by keeping its best.
func TestCherryMixturesAscendUnderEveryConstraint(t *testing.T) {
	start, blocks := cherryTruth(), []int{0, 0, 1}
	prior := PriorAround(start.Subst(), 50, 20)
	drawn, _, err := CollectCherries(t.Context(), streamOf(mixedFamily(200)), CountOptions{CherrySettings: CherrySettings{Method: Ancestors}})
	samples := map[string][]Cherries{"cherries": mixedCherries(40), "columns": mixedColumns(6, 200), "trees": certain(drawn, err)}
	for name, opt := range map[string]CherryMixtureOptions{
		"B.1.8":         {},
		"B.1.8, MAP":    {SubstPrior: &prior, IndelPrior: &IndelPrior{Births: 5, Deaths: 5, Exposure: 10}},
		"B.1.9":         {Constraint: Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs}},
		"B.1.9, shared": {Constraint: Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs, SharedExchange: true}},
		"B.1.10":        {Constraint: Constraint{Exchange: ScaledExchange}},
		"B.1.11":        {Constraint: Constraint{FreqBlocks: blocks}, SubstPrior: &prior},
		"B.1.12":        {Constraint: Constraint{Exchange: ScaledExchange, FreqBlocks: blocks}},
		"profiles":      {Constraint: Constraint{SharedExchange: true}, SubstPrior: &prior},
		"with rates":    {Constraint: Constraint{SharedExchange: true, ClassRates: true}},
		"HKY85":         {Constraint: Constraint{Exchange: KappaExchange}},
	} {
		for kind, families := range samples {
			l := newClassLearner(start.Subst(), opt)
			l.onTrees = kind == "trees"
			var rates []tkf.Rates
			if kind == "cherries" {
				rates = []tkf.Rates{start.Rates()}
			}
			items := certain(l.items(families, rates == nil))
			m := certain(l.randomStart(t.Context(), rand.New(rand.NewPCG(1, 1)), start.Subst(), rates, 3, items))
			var trace []float64
			for step := range 12 {
				totals, score, err := l.Expect(t.Context(), m, items)
				if trace = append(trace, certain(score, err)+l.LogPrior(m)); step > 0 && !(trace[step] > trace[step-1]-1e-7) {
					t.Fatalf("%s: the objective went %v", name, trace)
				}
				m = certain(l.Maximize(t.Context(), m, totals))
			}
			if trace[11] <= trace[0] {
				t.Errorf("%s: the objective went %v", name, trace)
			}
			if opt.Constraint.FreqBlocks != nil {
				wantRelative(t, name+": tied frequencies", 1e-12, m.substs[0].Freqs(), m.substs[1].Freqs())
			}
			if c := opt.Constraint; c.SharedExchange && !c.ClassRates {
				wantRelative(t, name+": shared exchangeabilities", 1e-9, m.substs[0].Exchange(), m.substs[2].Exchange())
			}
		}
	}
}

func TestCherryMixturesAreAlikeOnAnyThreads(t *testing.T) {
	families, _ := evolveFamilies(70)
	for _, opt := range []CherryOptions{{Components: 2}, {Classes: 2}} {
		var models []string
		var trace []float64
		opt.Rounds, opt.Starts, opt.Fit.MaxIter = 1, 2, 6
		opt.Fit.Progress = func(s Step) { trace = append(trace, s.Objective) }
		for _, opt.Count.Threads = range []int{1, 3} {
			models = append(models, modelText(certain(FitCherries(t.Context(), streamOf(families...), opt)).CherryModel))
		}
		if models[0] != models[1] || !slices.Equal(trace[:len(trace)/2], trace[len(trace)/2:]) {
			t.Errorf("one thread gave %s, and three %s", models[0], models[1])
		}
	}
}
