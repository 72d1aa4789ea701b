package em

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

func TestMaraschinoReachesTheReferenceMaximum(t *testing.T) {
	ref := testenv.JSON[indelReference](t, "testdata/indel.json").Maraschino
	counts := newTensor(seq.DNA, ref.Times)
	counts.Transitions, counts.Matches[0] = ref.Counts, 1
	_, atStart, err := counts.timeBins().Stats(ref.Start)
	if err != nil {
		t.Fatal(err)
	}
	wantWithin(t, "the start", atStart, ref.LogStart, 1e-7)

	jc := ctmc.JC69(seq.DNA)
	match := math.Log(jc.Transition(nil, ref.Times[0])[0] / 4)
	for _, quasiNewton := range []bool{false, true} {
		fit := certain(Maraschino(t.Context(), jc, counts, MaraschinoOptions{
			Options: Options{Tol: 1e-9}, QuasiNewton: quasiNewton, IndelPrior: &IndelPrior{},
			Constraint: Constraint{Exchange: FixedExchange, Freqs: FixedFreqs},
		}))
		checkRates(t, "the maximum", fit.Model.Rates(), ref.Best, 1e-6)
		wantWithin(t, "its log-likelihood", fit.LogLikelihood-match, ref.LogBest, 1e-7)
	}
}

func openPlant(t *testing.T, name string) io.Reader {
	file := certain(os.Open(testenv.Data(t, "plant/"+name)))
	t.Cleanup(func() { _ = file.Close() })
	return certain(gzip.NewReader(file))
}

// plantCounts returns CherryML's own counts of the plant genes.
func plantCounts(t *testing.T) CherryTensor {
	counts := NewCherryTensor(seq.Protein)
	lines := strings.Split(strings.TrimSpace(string(certain(io.ReadAll(openPlant(t, "cherry-counts.tsv.gz"))))), "\n")
	for bin, line := range lines[1:] {
		fields := strings.Fields(line)
		counts.Times[bin] = certain(strconv.ParseFloat(fields[0], 64))
		for ab, field := range fields[1:] {
			counts.Matches[bin*400+ab] = certain(strconv.ParseFloat(field, 64))
		}
	}
	return counts
}

func TestPlantCountsAreCherryMLs(t *testing.T) {
	want, genes := plantCounts(t), map[string]seq.Alignment{}
	archive := tar.NewReader(openPlant(t, "train.tar.gz"))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		a := certain(seq.ReadAlignment(archive, seq.ReadOptions{Name: header.Name}))
		genes[a.Name] = a
	}
	got := NewCherryTensor(seq.Protein)
	for lines := json.NewDecoder(openPlant(t, "cherries.jsonl.gz")); lines.More(); {
		var line struct {
			Gene    string
			Pairs   [][3]json.RawMessage
			Rates   []float64
			Classes string `json:"site_class"`
		}
		if err := lines.Decode(&line); err != nil {
			t.Fatal(err)
		}
		rows, names := certain(genes[line.Gene].Encode(seq.Protein)), genes[line.Gene].Names()
		row := func(name []byte) []seq.Symbol {
			return rows[slices.Index(names, certain(strconv.Unquote(string(name))))]
		}
		c := Cherries{Rates: line.Rates}
		for _, digit := range line.Classes {
			c.RateOf = append(c.RateOf, uint8(digit-'0'))
		}
		for _, p := range line.Pairs {
			c.Pairs = append(c.Pairs, Cherry{X: row(p[0]), Y: row(p[1]), Time: certain(strconv.ParseFloat(string(p[2]), 64))})
		}
		if err := got.Count(c); err != nil {
			t.Fatal(err)
		}
	}
	wantRelative(t, "the times, which CherryML rounds", 1e-4, got.Times, want.Times)
	wantRelative(t, "the counts", 0, got.Matches, want.Matches)
}

func TestPlantMaximaAreReached(t *testing.T) {
	counts := plantCounts(t)
	for conditional, want := range map[bool]float64{true: -3398034.15, false: -20786362.35} {
		for _, quasiNewton := range []bool{false, true} {
			fit := certain(Maraschino(t.Context(), ctmc.LG(), counts, MaraschinoOptions{Conditional: conditional, QuasiNewton: quasiNewton, SubstPrior: &SubstPrior{}}))
			t.Logf("conditional %v, quasi-Newton %v: %.3f in %d steps", conditional, quasiNewton, fit.LogLikelihood, fit.Iterations)
			if !fit.Converged || !(math.Abs(fit.LogLikelihood-want) < 0.01) {
				t.Errorf("want %v; converged is %v", want, fit.Converged)
			}
		}
	}
}
