//go:build !amd64 || purego

package prune

var (
	mul      = mulGo
	addOuter = addOuterGo
	join     = joinGo
	split    = splitGo
)
