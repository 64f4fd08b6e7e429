package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version names the commit that the program was built from, as Go has recorded it.
func version() string {
	release := "(devel)"
	if build, isKnown := debug.ReadBuildInfo(); isKnown && build.Main.Version != "" {
		release = build.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
