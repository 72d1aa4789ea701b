package cli

import (
	"encoding/json"
	"io"
	"maps"
	"math"
	"runtime/debug"
	"strconv"
)

// Results are values for summary.json, by key. Floats that are not finite
// become null, also within a []float64, Results or []Results.
type Results map[string]any

// Summary adds results at the top level of summary.json, beside the keys
// program, version, seed, settings, inputs and interrupted. An interrupted job
// that has not called Summary, nor begun a log, leaves no files.
func (r *Run) Summary(results Results) { maps.Copy(r.results, results) }

func (r *Run) writeSummary(interrupted bool) {
	settings := maps.Clone(r.cmd.settings)
	settings["threads"] = r.Threads
	if r.alphabet != nil {
		r.results["alphabet"] = r.alphabet.Name()
	}
	var seed any = r.Seed
	if r.Seed > 1<<53 { // a reader that uses doubles would round it
		seed = strconv.FormatUint(r.Seed, 10)
	}
	r.Summary(Results{
		"program": r.cmd.title, "version": Version(), "seed": seed, "settings": settings,
		"inputs": append([]string{}, r.inputs...), "interrupted": interrupted,
	})
	if _, ok := r.results["converged"]; ok && interrupted {
		r.results["converged"] = false
	}
	r.Write(summaryFile, func(w io.Writer) error {
		e := json.NewEncoder(w)
		e.SetIndent("", "  ")
		e.SetEscapeHTML(false)
		return e.Encode(finite(r.results))
	})
}

// finite replaces the floats that JSON cannot hold with nil.
func finite(value any) any {
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
	case []float64:
		return finiteList(v)
	case []Results:
		return finiteList(v)
	case Results:
		clean := Results{}
		for key, x := range v {
			clean[key] = finite(x)
		}
		return clean
	}
	return value
}

func finiteList[T any](list []T) []any {
	clean := make([]any, len(list))
	for i, x := range list {
		clean[i] = finite(x)
	}
	return clean
}

// Version returns the version of ramus that the program was built with, or
// "(devel)" if the build does not say.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == "github.com/ramus-phylo/ramus" && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
