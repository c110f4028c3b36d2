"""The little that is known of each language's own library."""

import builtins

# A file that stops defining one of these gets the language's own.
_BUILT_IN = {
    "python": " ".join(dir(builtins)),
    "go": "min max clear any comparable",
    "rust": "Result Option TryFrom TryInto FromIterator matches!",
}

# Lists, maps, strings and files have these too, so a call of one on an unknown value says nothing.
_COMMON_METHODS = """
    add append clear clone close collect contains copy count delete equals error extend filter find
    first flush fmt foreach format get has index insert into is_empty isempty items iter join keys
    len length lock map match next open parse pop push put read remove replace reset run send set
    size sort split start stop string strip test to_string tostring trim update values write
"""

# A wildcard does not say which names it brings, so these are the most used ones of each package.
_PACKAGES = {
    "java": {
        "java.lang": """
            Boolean Character Class Deprecated Double Exception IllegalArgumentException
            IllegalStateException Integer Iterable Long Math Object Override Runnable
            RuntimeException String StringBuilder SuppressWarnings System Thread Throwable
        """,
        "java.io": "BufferedReader File IOException InputStream OutputStream Reader Writer",
        "java.util": """
            ArrayList Arrays Collection Collections Comparator HashMap HashSet Iterator
            LinkedHashMap List Map Objects Optional Random Set TreeMap UUID
        """,
    },
    "csharp": {
        "System": """
            Action ArgumentException ArgumentNullException Array Console Convert DateTime
            Environment Exception Func Guid IDisposable InvalidOperationException Math Random
            String TimeSpan Type
        """,
        "System.Collections.Generic": """
            Dictionary HashSet IDictionary IEnumerable IList IReadOnlyList KeyValuePair List Queue
        """,
        "System.IO": "Directory File FileInfo MemoryStream Path Stream StreamReader StreamWriter",
        "System.Linq": """
            Aggregate All Any Average Distinct Enumerable First FirstOrDefault GroupBy Last OrderBy
            Select SelectMany Single Skip Sum Take ToDictionary ToList Where
        """,
        "System.Text": "Encoding StringBuilder",
        "System.Text.RegularExpressions": "Regex RegexOptions",
        "System.Threading.Tasks": "Task ValueTask",
    },
}

# The types that take a literal number (n), string (s) or truth value (b), and no other literal.
_LITERALS = {
    "n": """
        byte decimal double f32 f64 float float32 float64 i8 i16 i32 i64 int int32 int64 isize long
        number short u8 u16 u32 u64 uint uint32 uint64 usize
    """,
    "s": "&str String string",
    "b": "bool boolean",
}
LITERAL_OF = {type_: literal for literal, types in _LITERALS.items() for type_ in types.split()}


def is_built_in(family: str, word: str) -> bool:
    return word in _BUILT_IN.get(family, "").split()


def is_common_method(word: str) -> bool:
    return word.lower() in _COMMON_METHODS.split()


def package_of(family: str, word: str) -> str | None:
    packages = _PACKAGES.get(family, {})
    return next((name for name, words in packages.items() if word in words.split()), None)
