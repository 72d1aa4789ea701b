package em

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

var cherryMethods = []CherryMethod{FastCherries, Neighbors, Ancestors}

func cherryTruth() *tkf.Model {
	return certain(tkf.New(certain(ctmc.HKY85(4, []float64{0.4, 0.1, 0.2, 0.3})), tkf.RatesForLength(0.1, 0.6, 150)))
}

// evolveFamilies returns families of four cherries and an odd row, without trees.
func evolveFamilies(n int) (families []CherryFamily, shape *tree.Tree) {
	shape = certain(tree.Parse("(((a:.1,b:.1):.1,(c:.05,d:.1):.1):.1,((e:.1,f:.15):.1,(g:.1,h:.05):.1):.1,i:.3);"))
	rng, truth := rand.New(rand.NewPCG(1, 2)), cherryTruth()
	for len(families) < n {
		if a := certain(truth.SimulateTree(rng, shape)).Tips(); a.Columns() > 0 {
			a.Name = fmt.Sprint("family", len(families))
			families = append(families, CherryFamily{Family: seq.Family(a)})
		}
	}
	return families, shape
}

func streamOf(families ...CherryFamily) iter.Seq2[CherryFamily, error] {
	return func(yield func(CherryFamily, error) bool) {
		for _, f := range families {
			if !yield(f, nil) {
				return
			}
		}
	}
}

// typedFamily names its rows a, b, c and so on.
func typedFamily(newick string, rows ...string) CherryFamily {
	f := CherryFamily{Family: seq.Family{Name: "typed"}}
	for i, letters := range rows {
		f.Rows = append(f.Rows, seq.Sequence{Name: string(rune('a' + i)), Letters: letters})
	}
	if newick != "" {
		f.Tree = certain(tree.Parse(newick))
	}
	return f
}

func countDNA(tb testing.TB, s CherrySettings, families ...CherryFamily) *CherryCounts {
	tb.Helper()
	counts, err := CountCherries(tb.Context(), streamOf(families...), CountOptions{CherrySettings: s, Alphabet: seq.DNA})
	if err != nil {
		tb.Fatal(err)
	}
	return counts
}

func countText(c *CherryCounts) string {
	var text strings.Builder
	return certain(&text, WriteCherryCounts(&text, c)).String()
}

func wantMention(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

func TestTensorCountsEachPathInBothDirections(t *testing.T) {
	rng, truth := rand.New(rand.NewPCG(1, 1)), cherryTruth()
	for range 30 {
		pair, path, err := truth.SimulatePair(rng, 2)
		if err != nil {
			t.Fatal(err)
		}
		x, y, err := path.Rows(pair.X, pair.Y)
		got := NewCherryTensor(seq.DNA)
		if err := errors.Join(err, got.Count(Cherries{Pairs: []Cherry{{X: x, Y: y, Time: 0.031}}})); err != nil {
			t.Fatal(err)
		}

		const bin = 64
		want := NewCherryTensor(seq.DNA)
		for _, rows := range [][2][]seq.Symbol{{x, y}, {y, x}} {
			steps := certain(tkf.PathOf(rows[0], rows[1]))
			for j, step := range steps {
				switch a, b := int(rows[0][j]), int(rows[1][j]); step {
				case tkf.Match:
					want.Matches[bin*16+a*4+b] += 0.5
				case tkf.Delete:
					want.Deletes[bin*4+a] += 0.5
				default:
					want.Inserts[bin*4+b] += 0.5
				}
			}
			for range steps { // bubble the deletions to the front of each gap
				for j := 1; j < len(steps); j++ {
					if steps[j-1] == tkf.Insert && steps[j] == tkf.Delete {
						steps[j-1], steps[j] = tkf.Delete, tkf.Insert
					}
				}
			}
			n := steps.Transitions()
			want.Transitions[bin].AddScaled(0.5, &n)
		}
		if !slices.Equal(slices.Concat(got.Matches, got.Inserts, got.Deletes), slices.Concat(want.Matches, want.Inserts, want.Deletes)) || !slices.Equal(got.Transitions, want.Transitions) {
			t.Fatalf("path %v gave %v, want %v", path, got.Transitions[bin], want.Transitions[bin])
		}
	}
}

func TestTensorRefusesBadCherries(t *testing.T) {
	row := []seq.Symbol{0, 1}
	for phrase, c := range map[string]Cherries{
		"2 columns":    {Pairs: []Cherry{{X: row, Y: row[:1]}}},
		"time NaN":     {Pairs: []Cherry{{X: row, Y: row, Time: math.NaN()}}},
		"dna alphabet": {Pairs: []Cherry{{X: row, Y: []seq.Symbol{0, 99}}}},
		"class 2 of 1": {Rates: []float64{1}, RateOf: []uint8{0, 1}},
		"not negative": {Rates: []float64{-1}},
	} {
		wantMention(t, NewCherryTensor(seq.DNA).Count(c), phrase)
	}
}

func TestInsertColumnsAreNeverMatches(t *testing.T) {
	f := typedFamily("", "ACGTttACGT", "ACGTt-ACGA")
	f.Insert = []bool{4: true, 5: true, 9: false}
	for _, method := range cherryMethods[:2] {
		for drop, want := range map[bool]float64{false: 3, true: 0} {
			c := countDNA(t, CherrySettings{Method: method, DropInserts: drop}, f)
			if matches, unmatched := floats.Sum(c.Matches), floats.Sum(c.Inserts)+floats.Sum(c.Deletes); matches != 8 || unmatched != want {
				t.Errorf("%s, dropping %v: %v matches and %v unmatched", method, drop, matches, unmatched)
			}
		}
	}
}

func TestATreeGivesThePairsAndTheirTimes(t *testing.T) {
	rows := []string{"AAAAAAAAAA", "AAAAAAAAAC", "AAAAAGGGAA", "AAAAAGGGAC", "AAAAAAAATT"}
	describe := func(s CherrySettings, newick string) (text string) {
		found, _, err := CollectCherries(t.Context(), streamOf(typedFamily(newick, rows...)), CountOptions{CherrySettings: s})
		if err != nil {
			return err.Error()
		}
		for _, p := range found[0].Pairs {
			text += fmt.Sprintf("%s%s %.2f ", p.XName, p.YName, p.Time)
		}
		return text
	}
	const newick = "((a:.1,c:.2):.1,(b:.3,d:.4):.1,e:.1);"
	if got := describe(CherrySettings{}, newick); got != "ac 0.30 bd 0.70 " {
		t.Errorf("with lengths: %s", got)
	}
	// Both pairs have three transitions, so they get one time.
	fitted := describe(CherrySettings{FitTimes: true, Rates: 1}, newick)
	if f := strings.Fields(fitted); f[0] != "ac" || f[1] != f[3] || fitted != describe(CherrySettings{Rates: 1}, "((a,c),(b,d),e);") {
		t.Errorf("without lengths: %s", fitted)
	}
	for phrase, bad := range map[string]string{
		"substitutions per site": "((a:100,c:100):1,(b:100,d:100):1,e:1);",
		`"zebra"`:                "((a,c),(b,d),zebra);",
		"length":                 "((a:.1,c),(b:.1,d:.1):.1,e:.1);",
	} {
		if got := describe(CherrySettings{}, bad); !strings.Contains(got, phrase) || !strings.Contains(got, `family "typed"`) {
			t.Errorf("%s gave: %s", bad, got)
		}
	}
}

func TestOddFamiliesAreCounted(t *testing.T) {
	for _, method := range cherryMethods {
		for _, c := range []struct {
			pairs  int
			family CherryFamily
		}{
			{0, typedFamily("", "ACGT")}, {0, typedFamily("a;", "ACGT")}, {0, typedFamily("", "AC--", "--GT")},
			{0, typedFamily("", "NN", "NN")}, {0, typedFamily("", "--", "--", "--")},
			{1, typedFamily("", "A", "C")}, {1, typedFamily("(((a:0):0,b:0):0);", "AC", "AC")},
			{1, typedFamily("", "ACGT", "----", "ACGA")}, {100, typedFamily("", slices.Repeat([]string{"ACGT"}, 201)...)},
		} {
			counts := countDNA(t, CherrySettings{Method: method}, c.family)
			if err := counts.Validate(); err != nil || counts.Totals().Pairs != c.pairs {
				t.Errorf("%s on %v: %+v, error %v", method, c.family.Rows[0], counts.Totals(), err)
			}
		}
	}
}

func TestABadFamilyIsNamedOrSkipped(t *testing.T) {
	families, _ := evolveFamilies(30)
	clean := countDNA(t, CherrySettings{}, families...)
	ragged, misspelled := typedFamily("", "ACGT", "AC"), typedFamily("", "ACGT", "AC#T")
	ragged.Source, misspelled.Source = "ragged.fa", "misspelled.fa"
	families = slices.Insert(families, 17, ragged, misspelled)

	_, err := CountCherries(t.Context(), streamOf(families...), CountOptions{Threads: 4})
	if wantMention(t, err, "ragged.fa"); !errors.Is(err, ErrBadFamily) {
		t.Errorf("%v is not ErrBadFamily", err)
	}
	got := certain(CountCherries(t.Context(), streamOf(families...), CountOptions{SkipBad: true}))
	if len(got.Skipped) != 2 || got.Skipped[0].Source != "misspelled.fa" {
		t.Errorf("skipped %v", got.Skipped)
	}
	if got.Skipped = nil; countText(got) != countText(clean) {
		t.Error("the bad families changed the counts")
	}
}

// Each run is stopped after some families, and the next goes on from its file.
func TestFitCherriesResumesToTheSameModel(t *testing.T) {
	families, _ := evolveFamilies(12)
	for _, opt := range []CherryOptions{{}, {Count: CountOptions{CherrySettings: CherrySettings{Method: Ancestors}}}} {
		want := certain(FitCherries(t.Context(), streamOf(families...), opt))
		for _, stop := range []int{5, 19} {
			ctx, cancel := context.WithCancel(t.Context())
			broken, resumed, read := opt, opt, 0
			broken.Count.Progress = func(int) {
				if read++; read == stop {
					cancel()
				}
			}
			broken.Count.Checkpoint = func(c *CherryCounts) (err error) {
				resumed.Count.Resume, err = ReadCherryCounts(strings.NewReader(countText(c)))
				return err
			}
			fit, err := FitCherries(ctx, streamOf(families...), broken)
			if cancel(); !errors.Is(err, context.Canceled) || fit.Converged || resumed.Count.Resume.Round != stop/12 {
				t.Fatalf("stopping gave %v", err)
			}
			if got := certain(FitCherries(t.Context(), streamOf(families...), resumed)); modelText(got.CherryModel) != modelText(want.CherryModel) {
				t.Errorf("%q, stopped at %d: got %s, want %s", opt.Count.Method, stop, modelText(got.CherryModel), modelText(want.CherryModel))
			}
		}
	}
}

func modelText(m CherryModel) string {
	var text strings.Builder
	return certain(&text, m.WriteModel(&text)).String()
}

func TestAFamilyOf100000Rows(t *testing.T) {
	const rows, columns = 100_000, 24
	rng, family := rand.New(rand.NewPCG(1, 1)), CherryFamily{}
	family.Rows = []seq.Sequence{{Name: "0", Letters: strings.Repeat("A", columns)}}
	for i := 1; i < rows; i++ {
		letters := []byte(family.Rows[rng.IntN(i)].Letters)
		letters[rng.IntN(columns)] = "ACGT"[rng.IntN(4)]
		family.Rows = append(family.Rows, seq.Sequence{Name: fmt.Sprint(i), Letters: string(letters)})
	}
	if c := countDNA(t, CherrySettings{}, family); c.Totals().Pairs != rows/2 {
		t.Errorf("got %+v", c.Totals())
	}
}
