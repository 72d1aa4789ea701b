package geneflow

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ramus-phylo/ramus/tree"
)

var testTaxa = Taxa{Triplet: [3]string{"A", "B", "C"}, Outgroup: []string{"O", "P_q"}, Other: []string{"X"}}

const fullTree = "((((A:.01,B:.02)95/100:.03,C:.04):.05,X:.06):.07,(O:.1,'P q':.2):.1);"

func selectText(text string, f Filters) (Selection, error) {
	return Select(Scan(strings.NewReader(text)), testTaxa, f)
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "geneflow: ") || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestLociFromTrees(t *testing.T) {
	sel, err := selectText("# comment\n\n another\n\t"+fullTree+"\t9\tset aside\n"+
		fullTree+"\t100\tplain\r\n"+
		`"`+fullTree+`"`+"\t1e+02\t\"from R\"\n"+
		fullTree+"  100  with spaces\n"+
		"(Z:1,(O:.3,((C:.01,(A:.01,Z:1):.01):.02,B:.04):.1):9);\t100\tpruned\n"+
		"(O:.1,(B:.01,C:.02,A:.03):.1);\t100\n"+
		"(O:.1,((B:.01,C:.02):.004,A:.03):.1);\t100\tshort", Filters{})
	full := func(name string) Locus { return Locus{name, 100, AB, [3]float64{0.01, 0.02, 0.04}, 0.03, 1.12 / 6} }
	want := Selection{Trees: 6, Indented: 1, Loci: []Locus{
		full("plain"), full("from R"), full("with spaces"),
		{"pruned", 100, AC, [3]float64{0.02, 0.04, 0.01}, 0.02, 0.71 / 4},
		{"line9", 100, Unresolved, [3]float64{0.03, 0.01, 0.02}, 0, 0.46 / 4},
		{"short", 100, Unresolved, [3]float64{0.03, 0.01, 0.02}, 0.004, 0.468 / 4},
	}}
	if diff := cmp.Diff(want, sel, cmpopts.EquateApprox(1e-12, 0)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEachFilter(t *testing.T) {
	background := strings.Repeat(fullTree+"\t100\tgood\n", 50)
	for filter, newick := range map[Filter]string{
		MissingTriplet:        "((A:1,B:1):1,O:1);",
		NoOutgroup:            "(((A:1,B:1):1,C:1):1,X:1);",
		TripletParaphyly:      "(((A:1,B:1):1,C:1,X:1):1,O:1);",
		WrongRoot:             "((((A:1,B:1):1,C:1):1,O:1):1,X:1);",
		TripletOtherParaphyly: "(((A:1,B:1):1,C:1):1,(X:1,O:1):1);",
		OutgroupParaphyly:     "((((A:1,B:1):1,C:1):1,O:1):1,P_q:1);",
		LongBranch:            "(((A:0,B:0):0,C:0):2.01,O:2);",
		ExtremeRate:           "(((A:0,B:0):0,C:0):.01,O:.01);",
		ClockRatio:            "(((A:0,B:0):0,C:0):.05,O:.5);",
	} {
		var want [numFilters]int
		want[filter] = 1
		sel, err := selectText(background+newick+"\t100\tbad", DefaultControl(Aphid).Filters)
		if err != nil || sel.Dropped != want {
			t.Errorf("%v: dropped %v, error %v", filter, sel.Dropped, err)
		}
		sel, _ = selectText(background+newick+"\t100\tbad", Filters{KeepOtherParaphyly: true, KeepOutgroupParaphyly: true})
		if optional := filter >= TripletOtherParaphyly; (len(sel.Loci) == 51) != optional {
			t.Errorf("%v with the optional filters off: dropped %v", filter, sel.Dropped)
		}
	}
}

func TestBadTrees(t *testing.T) {
	first := fullTree + "\t100\tgood\n"
	for text, want := range map[string]string{
		first + "((A:1,B:1):1,C:1,O:1);\t9\tg":               `line 2: "g": the tree is unrooted`,
		first + "(((A:1,B):1,C:1):1,O:1);\t9\tg":             `"B" has no length`,
		first + "(((A:1,B:-1):1,C:1):1,O:1);\t9\tg":          "negative length",
		first + "(((A:1,B:1):1,C:1):1,(A:1,O:1):1);\t9\tg":   `"A" is in the tree twice`,
		first + "(((A:1,B:1e12):1,C:1):1,O:1);\t9\tg":        "substitutions",
		first + "(((A:1,B:1):1,C:1":                          "line 2",
		first + fullTree:                                     "line 2: the number of sites is missing",
		first + fullTree + "\tg\t9":                          `sites is "g"`,
		first + fullTree + "\t1.000\tg":                      `sites is "1.000"`,
		first + fullTree + "\t1 200\tg":                      `sites is "1 200"`,
		first + fullTree + " 1 200 g":                        `sites is "1 200 g"`,
		"tree\tsites\tname\n" + first:                        "a header needs a #",
		"(((A:1,B:1):1,C:1):1,(O:1,P_q:1):1);\t9\tg":         `"X" is in no tree`,
		"((((A:1,B:1):1,X:1):1,C:1):1,(O:1,P_q:1):1);\t9\tg": "no locus is left after filtering 1 trees (dropped: triplet_paraphyly 1)",
		" " + first:      "indented",
		"\t\"" + first:   "indented",
		" [&R] " + first: "indented",
		"":               "no gene trees",
	} {
		_, err := selectText(text, Filters{})
		wantError(t, err, want)
	}
}

func TestTreesMadeInGo(t *testing.T) {
	_, err := Select(func(yield func(GeneTree, error) bool) { yield(GeneTree{Name: "g", Sites: 9}, nil) }, testTaxa, Filters{})
	wantError(t, err, `"g": there is no tree`)

	full, _ := tree.Parse(fullTree)
	sel, err := selectText(GeneTree{Name: "a\tb\nc", Sites: 9, Tree: full}.String(), Filters{})
	if err != nil || sel.Loci[0].Name != "a b c" {
		t.Errorf("got %+v, error %v", sel, err)
	}
}

func TestTaxa(t *testing.T) {
	var written strings.Builder
	if err := WriteTaxa(&written, testTaxa); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{written.String(), "\ufeff# apes\r\nOther=X;\r\n\r\n triplet\tA B,C # ((A,B),C)\r\noutgroup : O , P_q"} {
		if got, err := ReadTaxa(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, testTaxa) {
			t.Errorf("got %+v, error %v", got, err)
		}
	}
	for text, want := range map[string]string{
		"":                                 "no line",
		"triplet: A B":                     "line 1: the triplet has 2 names",
		"triplet: A B C":                   "no outgroup",
		"triplet: A B C\noutgrup: O":       `line 2: a line of the taxon file begins with triplet, outgroup or other, not "outgrup"`,
		"triplet: A B C\noutgroup: A":      `"A" is named twice`,
		strings.Repeat("#\n", maxSettings): "too large",
		"other: X\nother: Y":               "a second other line",
	} {
		_, err := ReadTaxa(strings.NewReader(text))
		wantError(t, err, want)
	}
}

func TestControl(t *testing.T) {
	const text = `require_outgroup_monophyly = 0 # off
max_bl=50
min_d = 0
nb_GF_times = 3
GF_time_coeff = 1.0, 0.6, 0.2
fixed_pac = 0
fixed_tau1 = -1
CI_param = 1
CI_ILS_GF = 0
verbose = 0
max_iterations = 500
nb_ILS_times = 1`
	got, err := ReadControl(strings.NewReader(text), Aphid)
	want := Control{
		Filters: Filters{KeepOutgroupParaphyly: true, MaxBranch: 50, MaxRate: 10, MaxClockRatio: 2, MinInternal: -1},
		Options: Options{Model: Aphid, Intervals: true, Times: []float64{1, 0.6, 0.2}, Hold: map[Quantity]float64{PAC: 0}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if got, err = ReadControl(strings.NewReader(text), Integrated); err != nil || got.Filters.MaxRate != 0 || len(got.Notes) != 2 {
		t.Errorf("got %+v, error %v", got, err)
	}
	for text, want := range map[string]string{
		"\nmax_lb = 3":                     `line 2: option "max_lb": unknown option`,
		"fixed_pab = 0.4\nfixed_pbc = 0.3": "sum to 0.7, past their bound of 0.666",
		"fixed_pab = 0,4":                  "decimal point",
		"fixed_theta = 0":                  "theta is held at 0",
		"min_d = half":                     `"half" is not a number`,
		strings.Repeat("1 ", maxSettings):  "too large",
		"min_d =":                          "no value",
		"min_d = 1\nmin_d = 2":             "twice",
		"verbose = 2":                      "0 or 1",
		"max_alphai = 1":                   "above 1",
		"strict_no_event = 1":              "only its default",
		"nb_GF_times = 3":                  "nb_GF_times is 3",
		"GF_time_coeff = 1 2":              "a time of flow is 2",
	} {
		_, err := ReadControl(strings.NewReader(text), Aphid)
		wantError(t, err, want)
	}
}

func TestAphidCSV(t *testing.T) {
	loci, _ := simulate(t, 1, allFlows, 20, 1000)
	loci[0] = Locus{"=a,b", 100, Unresolved, [3]float64{0.01, 0.02, 0.03}, 0, 0.04}
	for times, column := range map[int]string{1: ",GF_A<->B,GF_A->C,", 2: ",GF_1.000_C->B,GF_0.500_A<->B,"} {
		res := mustFit(t, loci, Options{Model: Aphid, Times: []float64{1, 0.5}[:times]})
		var out strings.Builder
		if err := WriteAphidCSV(&out, loci, &res); err != nil {
			t.Fatal(err)
		}
		rows := strings.Split(out.String(), "\n")
		if len(rows) != 22 || !strings.HasPrefix(rows[0], "gene,topology,a,b,c,d,l,lgseq,no_event,ILS_((AB)C),") || !strings.Contains(rows[0], column) ||
			!strings.HasPrefix(rows[1], `"'=a,b",,0.010000,0.020000,0.030000,0.000000,0.040000,100,`) || strings.Count(rows[2], ",") != 13+5*times {
			t.Error(rows[:3])
		}
	}
}
