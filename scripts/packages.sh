# shellcheck shell=bash disable=SC2154
# Sourced by workspace.sh: obtains packages and servers, with or without root.
#
# Root installs missing Debian packages.  Anyone else gets them unpacked under $TDEXT_CACHE/debs.
# PostgreSQL itself is always unpacked, never installed, so that no system cluster is made, upgraded
# or restarted.

debs=$TDEXT_CACHE/debs

# Runs apt-get or apt-cache on private package lists, which need no root and include sources.
private_apt() {
	local state=$TDEXT_CACHE/apt tool=$1
	shift
	local options=(-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache"
		-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$state/sources"
		-o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	if [ ! -e "$state/ready" ] || [ -n "$(find "$state/ready" -mtime +0)" ]; then
		mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$state/sources"
		local file
		for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
			[ ! -r "$file" ] ||
				sed -e 's/^Types:.*/Types: deb deb-src/' -e '/^deb /{p;s/^deb/deb-src/}' "$file" \
					>"$state/sources/${file##*/}"
		done
		apt-get "${options[@]}" update -qq >"$state/update.log" 2>&1 || cat "$state/update.log" >&2
		touch "$state/ready"
	fi
	"$tool" "${options[@]}" "$@"
}

is_installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Unpacks the named packages, without their dependencies, into directory $1.
unpack_debs() {
	local target=$1 downloads deb
	shift
	downloads=$(mktemp -d "$TDEXT_CACHE/download.XXXXXX")
	(cd "$downloads" && private_apt apt-get download -qq "$@")
	mkdir -p "$target"
	for deb in "$downloads"/*.deb; do
		dpkg-deb -x "$deb" "$target"
	done
	rm -r "$downloads"
}

# Prints the packages that installing the named ones would add.  Upgrades, whose line has the old
# version in brackets, are left out: a second C library on the search path would break programs.
closure() {
	private_apt apt-get install -s --no-install-recommends "$@" |
		awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }'
}

# A link in an unpacked package may lead to another one by an absolute path, or to an installed one
# by a relative path.  The C library's linker scripts have absolute paths too.
mend_links() {
	local link target
	find "$debs" -xtype l | while read -r link; do
		target=$(cd / && realpath -ms --relative-to=/ "$(dirname "${link#"$debs"}")/$(readlink "$link")")
		[[ $(readlink "$link") != /* ]] || target=$(readlink "$link")
		ln -sfn "$(package_file "/${target#/}")" "$link"
	done
	for link in "$debs"/usr/lib/*/lib[cm].so; do
		[ ! -f "$link" ] || sed -i -E "s| (/usr/lib/[^ ]*\.a) | $debs\1 |" "$link"
	done
}

# Makes the named Debian packages usable.
need_packages() {
	local missing=() package
	for package in "$@"; do
		is_installed "$package" || [ -e "$debs/.have-$package" ] || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "Fetching ${missing[*]}"
	if [ "$(id -u)" = 0 ]; then
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
			"${missing[@]}" >/dev/null
		return
	fi
	mapfile -t missing < <(closure "${missing[@]}")
	unpack_debs "$debs" "${missing[@]}"
	mend_links
	for package in "${missing[@]}"; do
		touch "$debs/.have-$package"
	done
	use_unpacked_packages
}

# Where a package's file is: at its own path, or among the unpacked ones.
package_file() {
	if [ -e "$1" ]; then echo "$1"; else echo "$debs$1"; fi
}

use_unpacked_packages() {
	[ -d "$debs" ] && [ -z "${TDEXT_UNPACKED:-}" ] || return 0
	local triplet
	triplet=$(uname -m)-linux-gnu
	local libraries=$debs/usr/lib/$triplet:$debs/lib/$triplet
	export TDEXT_UNPACKED=$debs PATH=$PATH:$debs/usr/bin:$debs/usr/lib/jvm/default-java/bin
	export C_INCLUDE_PATH=$debs/usr/include:$debs/usr/include/$triplet${C_INCLUDE_PATH:+:$C_INCLUDE_PATH}
	export LIBRARY_PATH=$libraries${LIBRARY_PATH:+:$LIBRARY_PATH}
	export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
	local perl
	perl=$(perl -e 'printf "%d.%d", @{ $^V->{version} }[0, 1]')
	local modules=$debs/usr/share/perl5:$debs/usr/share/perl/$perl
	modules+=:$debs/usr/lib/$triplet/perl5/$perl:$debs/usr/lib/$triplet/perl/$perl
	export PERL5LIB=$modules${PERL5LIB:+:$PERL5LIB}
}

# Makes the conda-forge environment in directory $1 with the packages that follow.
need_conda() {
	local prefix=$1
	shift
	[ ! -e "$prefix/.ready" ] || return 0
	local conda
	conda=$(command -v micromamba mamba conda | head -n 1 || true)
	[ -n "$conda" ] || die "$* come from conda-forge: install micromamba, mamba or conda first"
	echo "Fetching $* from conda-forge"
	rm -rf "$prefix"
	"$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
	touch "$prefix/.ready"
}

# The newest major version that both the distribution and tdext have.
system_major() {
	local major
	for major in 18 17 16 15; do
		if [ -n "$(private_apt apt-cache madison "postgresql-server-dev-$major")" ]; then
			echo "$major"
			return
		fi
	done
	die "this system offers none of PostgreSQL 15 to 18; try TDEXT_PG=18, which uses conda-forge"
}

need_system_server() {
	[ ! -e "$TDEXT_CACHE/system/bin" ] || return 0
	local major packages libraries
	major=$(system_major)
	packages=("postgresql-$major" "postgresql-client-$major" "postgresql-server-dev-$major")
	mapfile -t libraries < <(private_apt apt-cache depends --important "${packages[@]:0:2}" |
		awk '$1 == "Depends:" && $2 ~ /^(lib|zlib)/ && $2 !~ /^libllvm/ { print $2 }' | sort -u)
	need_packages tzdata "${libraries[@]}"
	echo "Fetching PostgreSQL $major"
	unpack_debs "$TDEXT_CACHE/system" "${packages[@]}" libpq-dev libpq5
	# JIT needs LLVM, a large download that nothing here uses; without this file it is skipped.
	rm -f "$TDEXT_CACHE/system/usr/lib/postgresql/$major/lib/llvmjit.so"
	ln -s "usr/lib/postgresql/$major/bin" "$TDEXT_CACHE/system/bin"
}

# Unpacks the distribution's PostgreSQL source into $TDEXT_CACHE/source.
need_server_source() {
	[ ! -e "$TDEXT_CACHE/source/configure" ] || return 0
	need_packages bzip2
	local downloads
	downloads=$(mktemp -d "$TDEXT_CACHE/download.XXXXXX")
	(cd "$downloads" && private_apt apt-get source -qq --download-only "postgresql-$(system_major)")
	mkdir -p "$TDEXT_CACHE/source"
	tar -xf "$downloads"/*.orig.tar.bz2 -C "$TDEXT_CACHE/source" --strip-components 1
	rm -r "$downloads"
}

need_assert_server() {
	[ ! -e "$TDEXT_CACHE/assert/.ready" ] || return 0
	need_server_source
	need_packages bison flex pkg-config libicu-dev libssl-dev libreadline-dev zlib1g-dev libipc-run-perl
	echo "Building PostgreSQL with assertions"
	local tree=$TDEXT_CACHE/assert-build module
	mkdir -p "$tree"
	(
		cd "$tree" || exit
		unset MAKEFLAGS MAKELEVEL
		"$TDEXT_CACHE/source/configure" -q --prefix="$TDEXT_CACHE/assert" --enable-cassert \
			--enable-tap-tests --with-icu --with-openssl --with-zstd CFLAGS='-O1 -g1'
		make -s -j"$(nproc)" install
		for module in amcheck auto_explain dblink pageinspect pg_stat_statements pg_visibility \
			test_decoding; do
			make -s -C "contrib/$module" install
		done
	)
	rm -r "$tree"
	touch "$TDEXT_CACHE/assert/.ready"
}

# Copies the chosen server into $work, where the extension can be installed without root.
copy_server() {
	need_packages gcc make libc6-dev libzstd-dev libssl-dev libkrb5-dev libicu-dev libedit-dev
	rm -rf "$work/root"
	case $TDEXT_PG in
	system | assert)
		"need_${TDEXT_PG}_server"
		cp -a "$TDEXT_CACHE/$TDEXT_PG" "$work/root"
		;;
	# These builds have their prefix compiled in, so a copy would install into the original.
	1[5-8]) need_conda "$work/root" "postgresql=$TDEXT_PG" ;;
	*) die "TDEXT_PG is '$TDEXT_PG'; it can be system, 16, 17, 18 or assert" ;;
	esac
	ln -sfn root/bin "$work/bin"
}

# The benchmarks' Python, with DuckDB, and its linters, which need the same libraries.
need_python_tools() {
	need_conda "$TDEXT_CACHE/bench" python=3.12 'python-duckdb>=1.3' psycopg matplotlib-base ruff mypy
}
