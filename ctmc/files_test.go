package ctmc

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func TestModelFileRoundTripsExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := randomModel(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
		m = m.Normalized().WithName("m" + rapid.String().Draw(t, "name"))
		var file bytes.Buffer
		if err := WriteModel(&file, m); err != nil {
			t.Fatal(err)
		}
		got := must(ReadModel(&file))
		if got.Name() != m.Name() || !got.Alphabet().Equal(m.Alphabet()) {
			t.Fatalf("got %q on %s", got.Name(), got.Alphabet())
		}
		wantClose(t, "parameters", append(got.Exchange(), got.Freqs()...), append(m.Exchange(), m.Freqs()...), 0, 0)
		wantClose(t, "P", got.Transition(nil, 0.3), m.Transition(nil, 0.3), 0, 0)
	})
}

func TestModelFileVersion1(t *testing.T) {
	sample := string(must(os.ReadFile("testdata/model-v1.json")))
	want := must(HKY85(4, []float64{0.25, 0.25, 0.125, 0.375}))
	edited := func(old, replacement string) (*Model, error) {
		return ReadModel(strings.NewReader(strings.Replace(sample, old, replacement, 1)))
	}
	for _, m := range []*Model{
		must(edited("", "")),
		must(edited(`"version": 1,`, `"version": 1, "indel": {"model": "TKF92"},`)),
		must(edited(`"classes"`, `"rates": [{"weight": 1, "rate": 1}], "classes"`)),
	} {
		wantClose(t, "Q", m.Rates(), want.Rates(), 1e-15, 0)
	}
	for _, c := range [][3]string{
		{`"version": 1`, `"version": 2`, "has version 2"},
		{"ramus-model", "ramus-counts", "not a ramus-model file"},
		{"substitution", "other", `no "substitution" part`},
		{`"classes": [`, `"classes": [{},`, "2 classes"},
		{`"classes": [`, `"classes": [` + strings.Repeat("{},", 20000), "too many classes"},
		{`"frequencies"`, `"freqs"`, `needs "exchangeabilities" and "frequencies"`},
		{`"dna"`, `"protein"`, "ctmc: got 6 exchangeabilities, want 190"},
		{`"dna"`, `"dnaa"`, "unknown alphabet"},
		{"0.375", "0.875", "add up to 1.5"},
		{"0.375", `"x"`, "cannot hold this string"},
		{"0.375", "null", "is null"},
		{"0.375", "NaN", "line 11"},
	} {
		wantError(t, errorOf(edited(c[0], c[1])), c[2])
	}
	if _, err := ReadModel(strings.NewReader(sample[:len(sample)/2])); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half a file gives %v", err)
	}
}

func TestPAMLRoundTrip(t *testing.T) {
	var file bytes.Buffer
	if err := WritePAML(&file, must(JTT().Scaled(2.5))); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(file.String(), "Mean rate: 2.5.") {
		t.Errorf("the notes lack the scale:\n%s", &file)
	}
	wantClose(t, "Q", must(ReadPAML(&file)).Rates(), JTT().Rates(), 0, 1e-14)
	wantError(t, WritePAML(&file, JC69(seq.DNA)), "not a dna model")

	freqs := make([]float64, 20)
	freqs[0], freqs[1] = 0.5, 0.5
	file.Reset()
	if err := WritePAML(&file, must(LG().With(nil, freqs))); err != nil {
		t.Fatal(err)
	}
	if least := slices.Min(must(ReadPAML(&file)).Freqs()); least <= 0 {
		t.Errorf("wrote the frequency %g", least)
	}
}

func TestReadPAML(t *testing.T) {
	text := string(lgText)
	for _, variant := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"# a comment\nThe LG matrix, 2008\n" + text,
		strings.Join(strings.Fields(text), "\t"),
		strings.Replace(text, "\n\n", "\n// frequencies\n", 1),
	} {
		wantClose(t, "Q", must(ReadPAML(strings.NewReader(variant))).Rates(), LG().Rates(), 0, 0)
	}
	rows := strings.Split(text, "\n")
	slices.Reverse(rows[:19])
	for want, bad := range map[string]string{
		"found 0 of the 210":                   "",
		"line 3: found 6 of the 210":           text[:strings.Index(text, "5.076149")+3],
		`line 1: "0,425093" is not a number`:   strings.ReplaceAll(text, ".", ","),
		`line 2: "-0.276818" is not between 0`: strings.Replace(text, "0.276818", "-0.276818", 1),
		"frequencies add up to":                "0 " + text,
		`line 23: "LG:" is not a number`:       strings.Replace(text, "0.276818", "", 1),
		"line 2: this is an upper triangle":    strings.Join(rows, "\n"),
		"every substitution rate is 0":         strings.Repeat("0 ", 190) + strings.Repeat("0.05 ", 20),
		"too small to be scaled":               strings.Repeat("1e-320 ", 190) + strings.Repeat("0.05 ", 20),
		"too large":                            strings.Repeat("\n", 2<<20),
	} {
		wantError(t, errorOf(ReadPAML(strings.NewReader(bad))), want)
	}
}

// The frequencies of this file add up to 1.001. IQ-TREE gives the likelihood.
func TestRoundedFrequencies(t *testing.T) {
	path := func(ext string) string { return testenv.Data(t, "formats/field/rounded-freqs"+ext) }
	m, phylogeny := must(Named(path(".dat"), seq.Protein)), must(tree.ReadFile(path(".nwk")))
	alignment := must(seq.ReadAlignment(bytes.NewReader(must(os.ReadFile(path(".fa")))), seq.ReadOptions{}))
	rows := map[string][]seq.Symbol{}
	for _, row := range alignment.Rows {
		rows[row.Name] = must(seq.Protein.Encode(row.Letters))
	}
	var below func(v, state, site int) float64
	below = func(v, state, site int) float64 {
		node, product := phylogeny.Nodes[v], 1.0
		if len(node.Children) == 0 {
			return float64(seq.Protein.States(rows[node.Label][site]) >> state & 1)
		}
		for _, child := range node.Children {
			sum := 0.0
			for to, p := range m.Transition(nil, phylogeny.Nodes[child].Length)[20*state:][:20] {
				sum += p * below(child, to, site)
			}
			product *= sum
		}
		return product
	}
	logLikelihood := 0.0
	for site := range len(alignment.Rows[0].Letters) {
		sum := 0.0
		for state, f := range m.Freqs() {
			sum += f * below(phylogeny.Root, state, site)
		}
		logLikelihood += math.Log(sum)
	}
	wantClose(t, "log-likelihood", []float64{logLikelihood}, []float64{-144.268154}, 1e-6, 0)
}
