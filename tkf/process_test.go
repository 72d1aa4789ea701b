package tkf

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func sampleText(name string) string {
	return string(must(os.ReadFile("testdata/" + name + "-v1.json")))
}

func sampleProcess(name string) Process {
	return must(ReadProcess(strings.NewReader(sampleText(name))))
}

func eachRichModel(t *testing.T, test func(*testing.T, Process, Scorer)) {
	t.Helper()
	for _, name := range []string{"mixture", "mixdom"} {
		m := sampleProcess(name)
		t.Run(name, func(t *testing.T) { test(t, m, m.NewScorer()) })
	}
}

func TestRichModelFiles(t *testing.T) {
	for _, name := range []string{"mixture", "mixdom"} {
		var file bytes.Buffer
		if err := WriteModel(&file, sampleProcess(name)); err != nil || file.String() != sampleText(name) {
			t.Errorf("%s was written as %s, %v", name, &file, err)
		}
		if _, err := ReadModel(&file); err == nil || !strings.Contains(err.Error(), "plain TKF91 or TKF92") {
			t.Errorf("ReadModel of %s gave %v", name, err)
		}
	}
	for _, c := range []struct{ name, old, new, want string }{
		{"mixture", `"weight": 0.75`, `"weight": 0.5`, "sum to 1"},
		{"mixture", `"lambda": 0.19`, `"lambda": 0.3`, "component 2"},
		{"mixture", `"indel"`, `"other"`, "component 1"},
		{"mixture", `"substitution"`, `"other"`, "no substitution model"},
		{"mixture", `"mixture"`, `"indel": {}, "mixture"`, "more than one"},
		{"mixdom", `"mu": 0.02`, `"mu": 0.01`, "whole domains"},
		{"mixdom", `"mu": 0.2`, `"mu": 0.1`, "domain type 2"},
		{"mixdom", `"weight": 0.75`, `"weight": -0.75`, "domain types' weights"},
		{"mixdom", `[0, 0.75]`, `[0.25, 0.75]`, "fragment type 2 goes on"},
		{"mixdom", `[0, 0.75]`, `[0.75]`, "fragment type 2 goes on"},
		{"mixdom", `[1, 0]`, `[1]`, "class weights of fragment type 1"},
		{"mixdom", `"domains"`, `"other"`, "0 domain types"},
		{"mixdom", `"fragments"`, `"other"`, "0 fragment types"},
		{"mixdom", "\"classes\": [\n", "\"classes\": [null,\n", "no substitution model"},
	} {
		_, err := ReadProcess(strings.NewReader(strings.Replace(sampleText(c.name), c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s gave %v, want %q", c.name, c.new, err, c.want)
		}
	}
}

func TestMixtureSumsItsComponents(t *testing.T) {
	m, p := sampleProcess("mixture").(*Mixture), dnaPair("ACGGCTTAGCGCA", "ACGCTAAGCNGGCA", 0.7)
	var total, singlet, best float64
	posteriors := make([]float64, len(p.X)*len(p.Y))
	for k, c := range m.Components() {
		a, weight := NewAligner(c), m.Weights()[k]
		joint := weight * math.Exp(must(a.LogJoint(p)))
		_, score, _ := a.Viterbi(p)
		total, singlet, best = total+joint, singlet+weight*math.Exp(must(c.LogSinglet(p.X))), max(best, weight*math.Exp(score))
		for _, match := range must(a.Posteriors(p, 0)) {
			posteriors[match.I*len(p.Y)+match.J] += joint * match.Prob
		}
	}
	a := NewMixtureAligner(m)
	_, score, _ := a.Viterbi(p)
	allWithin(t, "scores", []float64{must(a.LogJoint(p)), must(m.LogSinglet(p.X)), score},
		[]float64{math.Log(total), math.Log(singlet), math.Log(best)}, 1e-13, 0)
	var got []float64
	for _, match := range must(a.Posteriors(p, 0.001)) {
		got = append(got, match.Prob)
	}
	floats.Scale(1/total, posteriors)
	allWithin(t, "posteriors", got, slices.DeleteFunc(posteriors, func(p float64) bool { return p < 0.001 }), 1e-8, 1)
}

func TestRichModelsSumOverAmbiguityCodes(t *testing.T) {
	eachRichModel(t, func(t *testing.T, m Process, s Scorer) {
		var joint, singlet float64
		for _, x := range []string{"CAT", "CGT"} {
			singlet += math.Exp(must(m.LogSinglet(dnaPair(x, "", 0).X)))
			for _, y := range []string{"AGTC", "CGTC", "GGTC", "TGTC"} {
				joint += math.Exp(must(s.LogJoint(dnaPair(x, y, 0.4))))
			}
		}
		p := dnaPair("CRT", "NGTC", 0.4)
		allWithin(t, "scores", []float64{must(s.LogJoint(p)), must(m.LogSinglet(p.X))}, []float64{math.Log(joint), math.Log(singlet)}, 1e-13, 0)
	})
}

func TestRichModelsFitTime(t *testing.T) {
	eachRichModel(t, func(t *testing.T, m Process, s Scorer) {
		p := dnaPair("ACGGCTTAGCGCATTTAGACAGATCCA", "ACGCTAAGCGGCATTCAGACAGTTCA", 0)
		best, score, err := s.FitTime(p)
		for _, factor := range []float64{0.999, 1.001} {
			if p.Time = must(best, err) * factor; must(s.LogJoint(p)) >= score {
				t.Errorf("time %v beats the fitted %v", p.Time, best)
			}
		}
		p.Time = 3 * best
		if next := must(s.StepTime(p)); !(best < next && next < p.Time) {
			t.Errorf("a step from %v toward %v went to %v", p.Time, best, next)
		}
		p.Time = 0
		if _, err := s.Posteriors(p, 0.01); !errors.Is(err, ErrImpossible) || !math.IsInf(must(s.LogJoint(p)), -1) {
			t.Errorf("different sequences at time 0 gave %v", err)
		}
		if _, _, err := s.Viterbi(p); !errors.Is(err, ErrImpossible) {
			t.Errorf("Viterbi at time 0 gave %v", err)
		}
		p.Y = p.X
		within(t, "time 0", must(s.LogJoint(p)), must(m.LogSinglet(p.X)), 1e-13, 0)
		for _, bad := range []Pair{{X: []seq.Symbol{seq.Gap}}, {Y: []seq.Symbol{999}}, {Time: -1}, {Time: math.NaN()}, {Time: math.Inf(1)}} {
			if _, err := s.LogJoint(bad); err == nil {
				t.Errorf("%v was accepted", bad)
			}
		}
	})
}

func TestComponentWithoutAResidue(t *testing.T) {
	narrow := must(New(must(ctmc.New(seq.DNA, nil, []float64{0.5, 0.5, 0, 0})), Rates{0.1, 0.2, 0}))
	wide, p := dnaModel(Rates{0.1, 0.2, 0.5}), dnaPair("ACG", "AG", 1)
	var c MixtureCounts
	got := must(NewMixtureAligner(must(NewMixture(nil, []*Model{narrow, wide}))).Expect(p, &c))
	within(t, "log joint", got, must(NewAligner(wide).LogJoint(p))-math.Ln2, 1e-14, 0)
	allWithin(t, "shares", c.Shares, []float64{0, 1}, 0, 0)
}

// The tips of a tree must make a pair at the sum of their times, and the lengths
// of a pair have the probability of two sequences of unknown residues.
func TestMixDomSimulationFollowsThePairHMM(t *testing.T) {
	const draws, time = 8000, 0.9
	m, _ := referenceMixDom(t)
	rng, ladder := rand.New(rand.NewPCG(1, 2)), must(tree.Parse("((b:0.5):0.2,a:0.2);"))
	seenPairs, seenTips := map[[2]string]float64{}, map[[2]string]float64{}
	see := func(seen map[[2]string]float64, x, y string) {
		seen[[2]string{x, y}]++
		if x+y != "" {
			seen[[2]string{strings.Repeat("N", len(x)), strings.Repeat("N", len(y))}]++
		}
	}
	var lengths []float64
	for range draws {
		p, path, err := m.SimulatePair(rng, time)
		if _, _, err := must(path, err).Rows(p.X, p.Y); err != nil {
			t.Fatal(err)
		}
		see(seenPairs, seq.DNA.Decode(p.X), seq.DNA.Decode(p.Y))
		rows := must(m.SimulateTree(rng, ladder)).Tips().Rows
		see(seenTips, rows[0].Ungapped().Letters, rows[1].Ungapped().Letters)
		lengths = append(lengths, float64(len(p.Y)))
	}
	a, words := NewMixDomAligner(m), []string{"", "A", "C", "G", "T"}
	for k := range 50 {
		key := [2]string{words[k/5%5], words[k%5]}
		if k >= 25 {
			key = [2]string{strings.Repeat("N", k/5%5), strings.Repeat("N", k%5)}
		}
		want := draws * math.Exp(must(a.LogJoint(dnaPair(key[0], key[1], time))))
		if worst := max(math.Abs(seenPairs[key]-want), math.Abs(seenTips[key]-want)); worst > 4.5*math.Sqrt(want)+1 {
			t.Errorf("%q seen %v and %v times, want about %.1f", key, seenPairs[key], seenTips[key], want)
		}
	}
	if mean, sd := stat.MeanStdDev(lengths, nil); math.Abs(mean-m.MeanLength()) > 4*sd/math.Sqrt(draws) {
		t.Errorf("the mean length is %v, want %v", mean, m.MeanLength())
	}
}

func TestMixDomProperties(t *testing.T) {
	letters := rapid.StringOfN(rapid.RuneFrom([]rune("ACGTACGTNRY")), 0, 40, -1)
	a, c := NewMixDomAligner(nil), new(MixDomCounts)
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 4)
		a.Reset(randomMixDom(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), size.Draw(t, "N"), size.Draw(t, "Φ"), size.Draw(t, "C")))
		p := dnaPair(letters.Draw(t, "x"), letters.Draw(t, "y"), math.Pow(10, rapid.Float64Range(-50, 3).Draw(t, "log t")))
		joint := must(a.Expect(p, c))
		var domains, residues, first, last float64
		for _, d := range c.Domains {
			domains += d.Total()
			for _, f := range d.Fragments {
				first, last = first+f.First, last+f.Last
			}
		}
		for _, class := range c.Classes {
			residues += 2*floats.Sum(class.Matches) + floats.Sum(class.Unmatched)
		}
		for what, v := range map[string][2]float64{
			"reversibility": {joint, must(a.LogJoint(Pair{X: p.Y, Y: p.X, Time: p.Time}))},
			"residues":      {residues, float64(len(p.X) + len(p.Y))},
			"domains":       {domains, c.Top.into(Match) + c.Top.into(Insert) + c.Top.into(Delete)},
			"fragments":     {first, last},
			"ends":          {c.Top.into(End), 1},
		} {
			if !(math.Abs(v[0]-v[1]) <= 1e-9*(1+math.Abs(v[1]))) {
				t.Errorf("%s: %v and %v differ", what, v[0], v[1])
			}
		}
	})
}

func TestWarmRichAlignersDoNotAllocate(t *testing.T) {
	p := dnaPair(strings.Repeat("ACGGCTNAG", 5), strings.Repeat("ACGCTAAG", 5), 0.5)
	eachRichModel(t, func(t *testing.T, _ Process, s Scorer) {
		if n := testing.AllocsPerRun(2, func() {
			must(s.LogJoint(p))
			_, _, _ = s.FitTime(p)
		}); n != 0 {
			t.Errorf("%v allocations a pair", n)
		}
	})
}

// Whatever is read as a model can be written again, and scores a pair.
func FuzzReadProcess(f *testing.F) {
	for _, name := range []string{"model", "mixture", "mixdom"} {
		f.Add(sampleText(name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ReadProcess(strings.NewReader(text))
		if err != nil {
			return
		}
		var file bytes.Buffer
		if err := WriteModel(&file, m); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadProcess(&file); err != nil {
			t.Fatal(err)
		}
		score, err := m.NewScorer().LogJoint(Pair{X: []seq.Symbol{0, 1, 1}, Y: []seq.Symbol{0, 1}, Time: 0.5})
		if err == nil && !(score <= 0) {
			t.Fatalf("a pair scores %v", score)
		}
	})
}
